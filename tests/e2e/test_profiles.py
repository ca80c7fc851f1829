"""Collapsed stacks and pprof, against the JSON of the same report."""

import re
from collections import Counter

from support import Report, TestCase
from support.recordings import FIXTURE, HOSTILE, altered

SAMPLE_TYPES = {
    "alloc_objects": "total_count",
    "alloc_space": "total_bytes",
    "inuse_objects": "live_count",
    "inuse_space": "live_bytes",
}


def total(report, key):
    return sum(site[key] for process in report.processes for site in process["sites"])


class Profiles(TestCase):
    def report(self, *options, recording=FIXTURE):
        self.collapsed = self.directory / "heap.collapsed"
        self.pprof = self.directory / "heap.pb.gz"
        files = "-f", self.collapsed, "-f", self.pprof
        done = self.nmt_bpf("report", recording, "--format", "json", *files, *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return Report(done.stdout)

    def stacks(self):
        lines = [line.rsplit(" ", 1) for line in self.collapsed.read_text().splitlines()]
        self.assertEqual(max(Counter(stack for stack, _ in lines).values()), 1)
        return {stack: int(weight) for stack, weight in lines}

    def go_pprof(self, *options):
        done = self.run_command("go", "tool", "pprof", *options, self.pprof)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def top(self, *options):
        """The sample type, the total, and each function's flat and cumulative values."""
        text = self.go_pprof("-top", "-unit=B", "-nodefraction=0", *options)
        rows = re.findall(r"(?m)^ *(-?\d+)B? +\S+% +\S+% +(-?\d+)B? +\S+% +(.*)$", text)
        functions = {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}
        whole = int(re.search(r"of (\d+)B? total", text)[1])
        return re.search(r"Type: (\w+)", text)[1], whole, functions

    def test_collapsed_stacks_are_as_async_profiler_writes_them(self):
        self.report()
        hostile = HOSTILE.replace(";", ":")
        java = "call_stub_[j];Replies.compress_[j];java.util.zip.Deflater.<init>_[j]"
        expected = {
            f"_start;main;{java};deflateInit2_;libz.so.1+0x3f20": 60 * 100100,
            "_start;main;do_mmap_[k]": 1 << 20,
            "_start;main;reply;grow": 300 * 2002,
            f"[{hostile} tid=77];_start;main;{hostile}": 66 * 6006,
            "[truncated];reply;grow": 5 * 5005,
            "[pooled];_start;main;reply": 7 * 707,
            "[Unknown]": 909,
        }
        self.assertEqual(self.stacks(), expected)
        shown = self.nmt_bpf("report", FIXTURE, "--format", "collapsed").stdout
        self.assertEqual(shown, self.collapsed.read_text())

        self.report("--hide-native")
        self.assertEqual(self.stacks()[f"_start;main;{java}"], 60 * 100100)
        self.assertEqual(self.top()[2]["java.util.zip.Deflater.<init>"][0], 60 * 100100)

    def test_each_weight_agrees_with_the_json(self):
        for options, sample_type, key in [
            ((), "inuse_space", "live_bytes"),
            (("--ignore-free",), "alloc_space", "total_bytes"),
            (("--weight", "count"), "inuse_objects", "live_count"),
            (("--weight", "COUNT", "--ignore-free"), "alloc_objects", "total_count"),
            (("--weight", "resident"), "resident_space", "resident_bytes"),
        ]:
            with self.subTest(options=options):
                expected = total(self.report("--at", "peak", *options), key)
                self.assertEqual(sum(self.stacks().values()), expected)
                self.assertEqual(self.top()[:2], (sample_type, expected))
        self.assertIn("[server pid=4242];_start;main;do_mmap_[k]", self.stacks())

    def test_pprof_has_modules_inlines_labels_and_notes(self):
        self.report()
        raw = self.go_pprof("-raw")
        self.assertRegex(raw, r"/lib/libz.so.1 11b2 \[FN\]")
        self.assertRegex(raw, r"0x1200 M=\d grow io.h:7 .*\n +reply io.c:31")
        self.assertIn(f"Comment: pid 4242: No symbols for {HOSTILE}.", raw)
        functions = self.top("-tagfocus=kind=malloc")[2]
        self.assertEqual(functions[HOSTILE][0], 66 * 6006)
        self.assertEqual(functions[f"[{HOSTILE} tid=77]"], (0, 66 * 6006))
        self.assertNotIn("do_mmap", functions)

    def test_a_difference(self):
        self.report("--since", "first")
        lines = self.collapsed.read_text()
        self.assertIn("libz.so.1+0x3f20 1001000 6006000\n", lines)
        self.assertIn("\n_start;main 640640 0\n", lines)
        functions = self.top()[2]
        self.assertEqual(functions["libz.so.1+0x3f20"][0], 5005000)
        self.assertEqual(functions["main"][0], -640640)

    def test_level_summary_gives_categories(self):
        self.report(recording=altered(self.directory, "UPDATE processes SET level = 'summary'"))
        self.assertEqual(self.stacks()["[libz.so.1]"], 60 * 100100)

    def test_a_traced_process_agrees_in_every_format(self):
        self.collapsed, self.pprof = self.directory / "a.collapsed", self.directory / "a.pb.gz"
        target = self.start("leak")
        tracer = self.attach(target, "--threads", "-f", self.collapsed, "-f", self.pprof)
        planted = target.step()["bytes"]
        report = tracer.report()
        for sample_type, key in SAMPLE_TYPES.items():
            self.assertEqual(self.top(f"-sample_index={sample_type}")[1], total(report, key))
        self.assertEqual(self.top()[2]["leak"][1], planted)
        (stack,) = [stack for stack, weight in self.stacks().items() if weight == planted]
        self.assertRegex(stack, rf"^\[leak tid={target.pid}\];_start;.*;main;leak$")
        notes = self.run_command("readelf", "-n", target.child.argv[0]).stdout
        self.assertIn(re.search(r"Build ID: (\w+)", notes)[1], self.go_pprof("-raw"))
