"""What the tracer cannot keep up with is counted and shown, and never passes for a leak."""

from pathlib import Path

from support import ROOMY_RING, TestCase, also_on_guests, proc, program, wait_until


class Overload(TestCase):
    def step_while_stopped(self, target, tracer):
        with tracer.paused():
            target.step()

    def fill_slowly(self, target, tracer, batches):
        for _ in range(batches):
            target.step("allocated")
            process = tracer.process()
        self.assertEqual(process["lost_events"], 0)
        self.assertFalse(process.site("take")["estimated"])

    @also_on_guests
    def test_lost_allocations_are_counted(self):
        target = self.start("blocks", 1, 101, 20000, 101)
        tracer = self.attach(target, "--ring-size", "256k")
        self.fill_slowly(target, tracer, 1)
        self.step_while_stopped(target, tracer)
        process = tracer.process()
        seen = process.live("take")[1]
        self.assertLess(seen, 20001)
        # The heap's few brk calls are lost too.
        self.assertIn(process["lost_events"] - (20001 - seen), range(100))
        self.assertTrue(process.site("take")["estimated"])
        self.assertTrue(process.category("blocks")["estimated"])

    def test_a_lost_free_is_no_confident_leak(self):
        target = self.start("blocks", 1, 101, *[2000, 101] * 10)
        tracer = self.attach(target, "--ring-size", "256k")
        self.fill_slowly(target, tracer, 11)
        self.step_while_stopped(target, tracer)
        process = tracer.process()
        site = process.site("take")
        self.assertGreater(site["live_bytes"], 0)
        self.assertGreaterEqual(process["lost_events"], site["live_count"])
        self.assertEqual(site["doubtful_bytes"], site["live_bytes"])
        self.assertTrue(site["estimated"])
        self.assertNotEqual(site["verdict"], "growing")

    def test_the_text_report_tells_of_the_loss(self):
        target = self.start("blocks", 20000, 101)
        tracer = self.attach(target, "--ring-size", "256k", format="text")
        self.step_while_stopped(target, tracer)
        tracer.stop()
        self.assertRegex(tracer.output.text, r"[1-9][\d,]* events (were )?lost")

    def test_stacks_that_found_no_room_are_marked_with_the_remedy(self):
        target = self.start("many_stacks")
        tracer = self.attach(target, "--ring-size", "256k", format="text")
        self.step_while_stopped(target, tracer)
        tracer.stop()
        text = " ".join(tracer.output.text.split())
        self.assertIn(
            "may be incomplete. A larger --ring-size would keep more of them whole.", text
        )

    def test_a_short_stop_loses_nothing(self):
        target = self.start("leak")
        tracer = self.attach(target)
        self.step_while_stopped(target, tracer)
        process = tracer.process()
        self.assertEqual((process.site("leak").live, process["lost_events"]), ((10010, 10), 0))

    def test_max_memory_bounds_the_tracer(self):
        blocks, limit = 3000000, 64 << 20
        target = self.start("blocks", blocks, 8)
        tracer = self.attach(target, "--max-memory", limit)
        target.step("allocated")
        process = tracer.process()
        self.assertLessEqual(proc.kilobytes(tracer.pid, "VmHWM") << 10, limit)
        self.assertLess(process.live("take")[1], blocks)
        self.assertGreaterEqual(process.live("take")[1] + process["lost_events"], blocks)
        self.assertTrue(process.site("take")["estimated"])
        self.assertRegex(" ".join(process["notes"]), "--max-memory")

    def test_max_memory_bounds_sites_and_their_reports(self):
        limit = 208 << 20
        target = self.start("many_stacks")
        files = [f"--file={self.directory}/report.{kind}" for kind in ("html", "pb.gz", "nmt")]
        tracer = self.attach(target, ROOMY_RING, "--max-memory", limit, *files)
        target.step("done")
        for _ in range(3):
            process = tracer.process()
        self.assertLessEqual(proc.kilobytes(tracer.pid, "VmHWM") << 10, limit)
        self.assertGreater(len(process.sites()), 5000)
        self.assertRegex(" ".join(process["notes"]), "no memory for more stacks.*--max-memory")
        self.assertTrue(process.category("many_stacks")["estimated"])
        planted = 30000001 + sum(16 + number % 199 for number in range(50000))
        self.assertEqual((process.live(), process["lost_events"]), ((planted, 50001), 0))

    def test_max_memory_bounds_the_sites_of_processes_that_have_exited(self):
        limit, runs = 208 << 20, 24
        script = f"for _ in $(seq {runs}); do yes '' | {program('many_stacks')}; done; cat"
        target = self.start(Path("/bin/sh"), "-c", f"echo ready pid=$$; read -r _; {script}")
        tracer = self.attach(target, "--children", ROOMY_RING, "--max-memory", limit)
        target.step("ready")
        for name in ["done"] + ["ready", "done"] * (runs - 1):
            target.expect(name)
        exited = [p for p in tracer.report()["processes"] if p["exited"] and len(p["sites"]) > 5000]
        self.assertTrue(exited)
        self.assertLessEqual(proc.kilobytes(tracer.pid, "VmHWM") << 10, limit)

    def test_a_reports_peak_is_given_back(self):
        target = self.start("many_stacks")
        tracer = self.attach(target, ROOMY_RING)
        before = proc.kilobytes(tracer.pid, "RssAnon")
        target.step("done")
        for _ in range(2):
            sites = len(tracer.process().sites())
        wait_until(
            lambda: proc.kilobytes(tracer.pid, "RssAnon") - before < 1.6 * sites,
            "the tracer keeps under 1.6 KB a site",
        )
