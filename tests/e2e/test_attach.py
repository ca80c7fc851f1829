"""Attaching to a running process, and the ways in which a trace ends."""

import signal

from support import TestCase, also_on_guests


class Attach(TestCase):
    @also_on_guests
    def test_finds_the_leak(self):
        target = self.start("leak")
        tracer = self.attach(target)
        planted = target.step()
        process = tracer.process()
        self.assertEqual((process["pid"], process["name"]), (target.pid, "leak"))
        self.assertEqual(process.site("leak").live, (planted["bytes"], planted["blocks"]))
        self.assertEqual(process.site("leak").functions[:2], ["leak", "main"])
        self.assertEqual(process.site("churn").live, (0, 0))
        self.assertEqual(process.site("churn").total, (20020, 10))
        self.assertEqual(process.site("churn")["peak_bytes"], 2002)
        self.assertEqual(process.category("leak")["malloc_bytes"], planted["bytes"])
        self.assertEqual(process["lost_events"], 0)

    def test_counts_only_what_it_watched(self):
        target = self.start("leak")
        target.step()
        tracer = self.attach(target)
        target.step()
        self.assertEqual(tracer.process().live(), (10010, 10))

    def test_a_signal_ends_it_with_a_last_report(self):
        target = self.start("leak")
        for number in signal.SIGINT, signal.SIGTERM:
            with self.subTest(signal=number.name):
                tracer = self.attach(target)
                target.step()
                tracer.stop(number)
                self.assertEqual(tracer.last_report().process().live(), (10010, 10))
                target.step("leaked")

    @also_on_guests
    def test_the_targets_death_ends_it_with_names_resolved(self):
        target = self.start("leak")
        tracer = self.attach(target)
        target.step()
        target.child.signal(signal.SIGKILL)
        process = tracer.last_report().process()
        self.assertEqual(process.site("leak").live, (10010, 10))
        self.assertTrue(process.site("leak")["stack_complete"])
        self.assertGreater(process["rss_bytes"], 0)
