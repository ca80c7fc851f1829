"""--max-overhead, and the warning in its absence. The benchmark tells how good the estimate is."""

from support import TestCase, also_on_guests, proc, wait_until


class Overhead(TestCase):
    def make_busy(self, *options):
        target = self.start("busy")
        tracer = self.attach(target, *options)
        target.step("leaked")
        self.assertEqual(tracer.process()["level"], "detail")
        target.resume()
        return target, tracer

    def message(self, tracer, words):
        stderr = tracer.child.stderr
        return stderr.lines[stderr.find(lambda line: words in line, f"nmt-bpf said {words}")]

    @also_on_guests
    def test_steps_down_and_keeps_the_malloc_figures(self):
        target, tracer = self.make_busy("--max-overhead", "10%")
        self.assertIn("over the budget of 10%", self.message(tracer, "stepped down"))
        wait_until(lambda: not proc.breakpoints(target.pid), "the breakpoints were gone")
        target.step("freed")
        process = tracer.process()
        self.assertEqual(process["level"], "minimal")
        self.assertEqual(process.live("early_leak"), (7 * 1009, 7))
        self.assertTrue(process.site("early_leak")["estimated"])
        self.assertEqual(process.site("early_leak")["verdict"], "unknown")
        self.assertIn("Malloc figures are as of then.", " ".join(process["notes"]))
        self.assertLess(process["overhead_percent"], 10)

    def test_warns_once_without_a_budget(self):
        target, tracer = self.make_busy()
        self.assertIn("--level minimal", self.message(tracer, f"tracing slows pid {target.pid}"))
        target.step("freed")
        process = tracer.process()
        self.assertEqual((process["level"], process.live("early_leak")), ("detail", (0, 0)))
        self.assertGreater(process["overhead_percent"], 0)
        tracer.stop()
        self.assertEqual(tracer.child.stderr.text.count("tracing slows"), 1)

    def test_a_bad_budget_is_refused(self):
        for value in ["0", "-5", "five", "5x", "nan", "400"]:
            result = self.nmt_bpf(f"--max-overhead={value}", "--", "true")
            self.assertEqual(result.returncode, 2)
            self.assertIn("--max-overhead: ", result.stderr)
