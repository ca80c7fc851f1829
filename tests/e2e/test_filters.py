"""The options that choose which blocks are counted or listed."""

import time

from support import TestCase


class Filters(TestCase):
    def test_sizes_are_inclusive_bounds(self):
        cases = {
            ("-z", 2002): (16016, 5),
            ("-Z", 2002): (5005, 3),
            ("-z", 1002, "-Z", 4003): (4004, 2),
        }
        for options, live in cases.items():
            with self.subTest(options):
                target = self.start("blocks", 1, 1001, 2, 2002, 3, 4004)
                tracer = self.attach(target, *options)
                for _ in range(3):
                    target.step("allocated")
                self.assertEqual(tracer.process().live(), live)
                target.step("freed")
                self.assertEqual(tracer.process().live(), (0, 0))

    def test_a_realloc_out_of_range_ends_the_old_block(self):
        target = self.start("counting", "reallocs")
        tracer = self.attach(target, "-Z", 10000)
        target.step("resized")
        self.assertEqual(tracer.process().live(), (1003 + 2003 + 4003, 3))

    def test_older_hides_young_blocks(self):
        target = self.start("leak")
        patient, hasty = self.attach(target, "-o", 3600000), self.attach(target, "-o", 100)
        target.step()
        time.sleep(1.2)
        self.assertEqual(patient.process().live(), (0, 0))
        self.assertEqual(hasty.process().live(), (10010, 10))

    def test_show_allocs_lists_each_block(self):
        target = self.start("blocks", 1, 1001, 1, 2002)
        tracer = self.attach(target, "-a")
        expected = [(target.step()["newest"], size) for size in (1001, 2002)]
        blocks = tracer.process().site("take")["blocks"]
        self.assertEqual([(int(block["address"], 16), block["size"]) for block in blocks], expected)

    def test_trace_prints_each_call(self):
        target = self.start("blocks", 1, 1001)
        tracer = self.attach(target, "-t", format="text")
        address = f"{target.step('allocated')['newest']:#x}"
        target.step("freed")
        tracer.stop()
        lines = tracer.child.stdout.lines + tracer.child.stderr.lines
        allocation, release = [line for line in lines if address in line]
        self.assertRegex(allocation, r"alloc.*\b1001\b")
        self.assertIn("free", release)
