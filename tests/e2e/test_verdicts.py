"""Which sites keep growing, and what follows from it: the conclusion, the status, extra reports."""

import os
import re
import signal
from pathlib import Path

from support import Report, TestCase, guest_only, program

LOOKALIKES = "fill_pool", "use_cache", "saw", "turn_over"


class Verdicts(TestCase):
    def watch(self, leak, *options, status=0):
        self.target = self.start("growth", leak)
        tracer = self.attach(self.target, "-d", "9s", *options)
        self.target.resume()
        return tracer.last_report(status).process()

    def growing(self, process):
        return [site for site in process.sites(kind=None) if site["verdict"] == "growing"]

    def test_a_slow_leak_comes_before_a_pool_two_caches_and_a_sawtooth(self):
        process = self.watch("blocks", "-i", "300ms", "--fail-on-leak", "50k", status=23)
        drip = process.site("drip")
        self.assertEqual(self.growing(process), [drip])
        self.assertEqual(process["sites"][0], drip)
        rate = self.target.ready["drip_rate"]
        self.assertAlmostEqual(drip["growth_bytes_per_second"], rate, delta=rate / 4)
        self.assertRegex(process["conclusion"], r"^Likely leak: drip \(growth.c:\d+\) is growing")
        for name in LOOKALIKES:
            self.assertGreater(process.site(name)["peak_bytes"], 10 * drip["live_bytes"])

    def test_without_the_leak_nothing_grows(self):
        process = self.watch("none", "-i", "300ms")
        self.assertEqual({process.site(name)["verdict"] for name in LOOKALIKES}, {"steady"})
        self.assertRegex(process["conclusion"], "^Nothing is growing")

    def test_unjoined_threads_are_found_with_few_readings(self):
        process = self.watch("threads")
        self.assertIn(process.site("spawn_and_forget", "mmap"), self.growing(process))
        self.assertRegex(process["conclusion"], "thread leak: spawn_and_forget .* never joined")


@guest_only
class UnderALimit(TestCase):
    def test_the_limit_is_forecast_and_the_kill_is_explained(self):
        limit = 200 << 20
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
        group = Path(f"/sys/fs/cgroup/limited-{os.getpid()}")
        group.mkdir()
        self.addCleanup(group.rmdir)
        (group / "memory.max").write_text(str(limit))
        target = self.start("glutton")
        (group / "cgroup.procs").write_text(str(target.pid))
        tracer = self.attach(target, "-i", "1s")
        target.resume()

        index = tracer.output.find(lambda line: "at this rate" in line, "a forecast came")
        process = Report(tracer.output.lines[index]).process()
        self.assertEqual(process["memory_limit_bytes"], limit)
        charged = process["memory_charged_bytes"]
        self.assertAlmostEqual(charged, process.live("nibble")[0], delta=4 << 20)
        forecast = r"reaches the limit of 200 MB in about (\d+)m(?: (\d+)s)?\.$"
        minutes, seconds = re.search(forecast, process["conclusion"]).groups(0)
        expected = (limit - charged) / target.ready["rate"]
        self.assertAlmostEqual(int(minutes) * 60 + int(seconds), expected, delta=expected / 3)

        target.resume()
        process = tracer.last_report().process()
        self.assertEqual(target.child.wait(), -signal.SIGKILL)
        self.assertTrue(process["oom_killed"])
        self.assertGreater(process.live("gorge")[0] + process.live("nibble")[0], 0.9 * limit)
        self.assertRegex(
            process["conclusion"],
            r"^The kernel killed this process for lack of memory.* limit of 200 MB; gorge .* held",
        )


class Killed(TestCase):
    def test_sigkill_is_not_taken_for_lack_of_memory(self):
        target = self.start("leak")
        tracer = self.attach(target)
        target.step()
        target.child.signal(signal.SIGKILL)
        process = tracer.last_report().process()
        self.assertFalse(process["oom_killed"])
        self.assertRegex(process["conclusion"], "^It ended with 9.8 KB in 10 blocks never freed")


class Summary(TestCase):
    def test_the_end_has_the_live_heap(self):
        target, tracer = self.launch(["leak"], "--level", "summary")
        target.step()
        tracer.child.stdin.close()
        conclusion = tracer.last_report().process()["conclusion"]
        self.assertEqual(conclusion, "It ended with 9.8 KB in 10 blocks never freed.")


class FailOnLeak(TestCase):
    def check(self, *options):
        """The program leaks 10,010 bytes, and exits with status 0."""
        target, tracer = self.launch(["leak"], "--fail-on-leak", *options)
        target.step()
        tracer.child.stdin.close()
        return tracer.child.wait(), tracer.child.stderr.lines[-1]

    def test_the_limit_is_exact(self):
        self.assertEqual(self.check(10010)[0], 0)
        status, summary = self.check(10009)
        self.assertEqual(status, 23)
        self.assertRegex(summary, r"failed: 10,010 bytes leaked.* from leak \(leak.c:\d+\)")

    def test_suppressions(self):
        path = self.directory / "known.supp"
        for encoding in "utf-8-sig", "utf-16":
            path.write_text("# accepted\r\nleak:^lea*k$\r\n", encoding=encoding)
            status, summary = self.check(0, "--suppressions", path)
            self.assertEqual(status, 0)
            self.assertIn("10,010 suppressed", summary)
        path.write_text("leak:churn\n")
        self.assertEqual(self.check(0, "--suppressions", path)[0], 23)

    def test_it_never_passes_what_it_could_not_see(self):
        check = "--fail-on-leak", 0
        result = self.nmt_bpf(*check, "--", program("no_allocator"))
        self.assertEqual(result.returncode, 1)
        self.assertIn("It ended, and no allocator in it was traced", result.stderr)
        self.assertIn("could not be checked: no allocator", result.stderr)
        for level in "minimal", "summary":
            result = self.nmt_bpf(*check, "--level", level, "--", "true")
            self.assertRegex(result.stderr, "needs --level detail")

        target, tracer = self.launch(["busy"], *check, "--max-overhead", 10)
        target.step("leaked")
        target.resume()
        tracer.child.stderr.find(lambda line: "stepped down" in line, "it stepped down")
        target.step("freed")
        self.assertEqual(target.finish(), 1)
        self.assertIn("could not be checked: a process left", tracer.child.stderr.lines[-1])

    def test_a_commands_own_failure_comes_first(self):
        result = self.nmt_bpf("--fail-on-leak", 0, "--", "sh", "-c", "exit 3")
        self.assertIn("Leak check failed", result.stderr)
        self.assertEqual(result.returncode, 3)

    def test_children_that_the_report_no_longer_shows_count_once(self):
        runs = 80
        script = f"for _ in $(seq {runs}); do echo | {program('leak')} >/dev/null; done"
        path = self.directory / "shell.supp"
        path.write_text("leak:^dash$\nleak:^seq$\n")
        check = "--children", "--fail-on-leak", runs * 10010 - 1, "--suppressions", path
        result = self.nmt_bpf(*check, "--", "dash", "-c", script)
        self.assertIn(f"Leak check failed: {runs * 10010:,} bytes leaked", result.stderr)
        self.assertEqual(result.returncode, 23)

    def test_a_shell_that_calls_exec_is_no_leak(self):
        result = self.nmt_bpf("--fail-on-leak", 0, "--", "sh", "-c", f"exec {program('leak')}")
        self.assertEqual(result.returncode, 0)


class Triggers(TestCase):
    def await_reports(self, tracer, count):
        tracer.output.find(bool, f"report {count} came", count - 1)

    def test_a_report_after_every_so_many_bytes(self):
        target = self.start("leak")
        tracer = self.attach(target, "--dump-every", 60000)
        for report in 1, 2:
            target.step()
            target.step()
            self.await_reports(tracer, report)
        tracer.stop()
        totals = [report.process().total()[0] for report in tracer.reports()]
        self.assertEqual(totals, [60060, 120120, 120120])

    def test_one_report_when_rss_passes_the_threshold(self):
        target = self.start("swell")
        tracer = self.attach(target, "--dump-at-rss", "14M")
        target.step()
        target.step()
        self.await_reports(tracer, 1)
        target.step()
        tracer.report()
        tracer.stop()
        live = [report.process().live()[0] >> 20 for report in tracer.reports()]
        self.assertEqual(live, [16, 24, 24])
        self.assertEqual(tracer.child.stderr.text.count("has passed 14 MB resident"), 1)
