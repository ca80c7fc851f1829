"""Finding the process that leaks, when nobody says which it is."""

import re
import time
from contextlib import suppress
from pathlib import Path

from support import Report, TestCase, guest_only, proc, wait_until
from support.cgroups import Cgroup


def rows(report):
    return report["scope"]["watched"]


def hooks(tracer):
    """The tracepoints that it is attached to."""
    names = set()
    for descriptor in Path(f"/proc/{tracer.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            names.update(re.findall(r"tp_name:\s+(\w+)", descriptor.read_text()))
    return names


class HuntCase(TestCase):
    def wait_for_report(self, tracer, wanted, what):
        def look():
            time.sleep(0.5)
            report = tracer.report()
            return wanted(report) and report

        return wait_until(look, what)

    def assert_finds_the_leak(self, tracer, crowd):
        leaker = crowd.ready["leaker"]

        def is_named(report):
            sites = [s for p in report.processes if p["pid"] == leaker for s in p.sites("leak")]
            return rows(report)[0]["pid"] == leaker and sites and sites[0]["live_count"] >= 10

        report = self.wait_for_report(tracer, is_named, "the leak was found")
        site = report.process(leaker).site("leak")
        self.assertEqual(site["live_bytes"], site["live_count"] * crowd.ready["bytes"])
        self.assertTrue(site["stack_complete"])
        levels = [p["level"] for r in tracer.reports() for p in r.processes if p["pid"] == leaker]
        self.assertEqual(list(dict.fromkeys(levels)), ["minimal", "detail"])
        self.assertEqual(rows(report)[0]["level"], "detail")
        self.assertNotIn(tracer.pid, [row["pid"] for row in rows(report)])
        return report


class Hunt(HuntCase):
    def test_traces_only_the_one_that_leaks_and_lets_go_when_it_stops(self):
        group = Cgroup(self)
        crowd = group.start("crowd", 20)
        leaker, text = crowd.ready["leaker"], self.directory / "report.txt"
        recording = self.directory / "run.nmt"
        files = "-f", text, "-f", recording, "--hide-native"
        tracer = self.trace("--cgroup", group.path, "--suspects", 3, *files)
        report = self.assert_finds_the_leak(tracer, crowd)
        self.assertEqual(len(rows(report)), 20)
        self.assertEqual([r["pid"] for r in rows(report) if proc.breakpoints(r["pid"])], [leaker])
        table_then_sites = rf"(?s)Growth +Traced\n +{leaker} .*/min +detail\n.*\npid {leaker} crowd"
        wait_until(text.exists, "the text report was written")
        self.assertRegex(text.read_text(), table_then_sites)
        replay = self.nmt_bpf("report", recording, "--format", "json")
        self.assertEqual(Report(replay.stdout)["scope"], report["scope"])
        self.assertIn("sched_process_fork", hooks(tracer))

        crowd.step("mended")
        report = self.wait_for_report(tracer, lambda r: not r.processes, "it was let go")
        self.assertEqual({row["level"] for row in rows(report)}, {None})
        wait_until(lambda: not proc.breakpoints(leaker), "its probes were out")
        self.assertFalse(hooks(tracer) & {"sys_enter", "sys_exit", "page_fault_user"})


@guest_only
class WholeHost(HuntCase):
    def test_all_finds_one_leak_among_200_processes(self):
        crowd = self.start("crowd", 200)
        report = self.assert_finds_the_leak(self.trace("--all"), crowd)
        self.assertEqual(sum(row["name"] == "crowd" for row in rows(report)), 200)
        self.assertNotIn("kthreadd", [row["name"] for row in rows(report)])

    def test_all_with_a_level_probes_everything_but_itself(self):
        early = self.start("leak")
        tracer = self.trace("--all", "--level", "detail")
        self.assertIn("every malloc", tracer.child.stderr.text)
        early.step()
        report = tracer.report()
        self.assertEqual(report.process(early.pid).live("leak"), (10010, 10))
        self.assertIn(1, [process["pid"] for process in report.processes])
        self.assertEqual(proc.breakpoints(tracer.pid), [])

    def test_a_sidecar_on_the_host_is_refused(self):
        result = self.nmt_bpf("--sidecar")
        self.assertEqual(result.returncode, 1)
        self.assertIn("this is the host's pid namespace", result.stderr)
