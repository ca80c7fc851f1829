"""Recording a run, and `nmt-bpf report`."""

import os
import re
import shutil
import signal

from support import NMT_BPF, ROOT, Report, TestCase, guest_only, program
from support.recordings import FIXTURE, HOSTILE, altered

NOBODY = 65534


class Recording(TestCase):
    @property
    def recording(self):
        return self.directory / "run.nmt"

    def text(self, *arguments):
        done = self.nmt_bpf("report", *arguments)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def json(self, *arguments):
        return Report(self.text("--format", "json", *arguments))

    def test_every_report_comes_back_without_root_or_the_program(self):
        copy = shutil.copy(program("leak"), self.directory)
        target = self.start(copy)
        sudo = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}
        tracer = self.attach(target, "-f", self.recording, env=sudo)
        for _ in range(2):
            target.step()
            self.assertEqual(tracer.report(), self.json(self.recording))
        tracer.stop()
        os.unlink(copy)
        self.assertEqual(self.recording.stat().st_uid, NOBODY)

        self.directory.chmod(0o755)
        reader = shutil.copy(NMT_BPF, self.directory)
        for when, expected in ("first", tracer.reports()[0]), ("last", tracer.reports()[-1]):
            options = "--format", "json", "--at", when
            done = self.run_command(reader, "report", self.recording, *options, user=NOBODY)
            self.assertEqual(Report(done.stdout), expected)

    def test_it_outlives_sigkill(self):
        target = self.start("leak")
        tracer = self.attach(target, "-f", self.recording)
        target.step()
        last = tracer.report()
        tracer.child.signal(signal.SIGKILL)
        tracer.child.wait()
        self.assertEqual(self.json(self.recording), last)

    @guest_only
    def test_a_full_disk_leaves_one_whole_file(self):
        self.run_command("mount", "-t", "tmpfs", "-o", "size=1m", "none", self.directory)
        self.addCleanup(self.run_command, "umount", "--lazy", self.directory)
        target = self.start("leak")
        tracer = self.attach(target, "-f", self.recording)
        target.step()
        last = tracer.report()
        with self.assertRaises(OSError):
            (self.directory / "filler").write_bytes(bytes(1 << 20))
        tracer.child.signal(signal.SIGINT)
        self.assertEqual(tracer.child.wait(), 1)
        self.assertRegex(tracer.child.stderr.text, "disk is full.* keeps its first 1 snapshot")
        self.assertEqual(sorted(os.listdir(self.directory)), ["filler", "run.nmt"])
        self.assertEqual(self.json(self.recording), last)

    def test_nothing_is_overwritten(self):
        target = self.start("leak")
        shutil.copy(FIXTURE, self.recording)
        link = self.directory / "link.nmt"
        link.symlink_to(self.directory / "victim")
        os.lchown(link, NOBODY, NOBODY)
        for path, cause in (self.recording, "never replaced"), (link, "link"):
            done = self.nmt_bpf("-p", target.pid, "-f", path)
            self.assertEqual(done.returncode, 1)
            self.assertIn(cause, done.stderr.replace(str(path), ""))
        self.assertEqual(self.recording.read_bytes(), FIXTURE.read_bytes())
        self.assertFalse(link.exists())

    def test_two_runs_are_compared_by_name(self):
        for steps in 1, 3:
            target = self.start("leak")
            tracer = self.attach(target, "-f", self.directory / f"{steps}.nmt")
            for _ in range(steps):
                target.step()
            tracer.stop()
        both = self.directory / "3.nmt", "--base", self.directory / "1.nmt"
        self.assertIn(";main;leak 10010 30030\n", self.text(*both, "--format", "collapsed"))
        self.assertIn("+20020 B live", self.text(*both, "--scale", "B"))

    def test_the_peak_and_the_list(self):
        self.assertEqual(self.json(FIXTURE, "--at", "peak")["elapsed_seconds"], 20)
        lines = self.text(FIXTURE, "--list").splitlines()[1:]
        self.assertEqual(
            [line.split()[0] for line in lines], [f"{5 * n}.000s" for n in range(1, 7)]
        )
        self.assertEqual([line.endswith("peak") for line in lines], [n == 3 for n in range(6)])

    def test_a_difference_between_two_times(self):
        between = FIXTURE, "--since", "5s", "--at", "25s"
        text = self.text(*between, "--scale", "B")
        self.assertRegex(text, r"libz.so.1 +2502500 B +\+2002000 B")
        self.assertRegex(text, r"1\. \+4004000 B live.*\+40 blocks.*\n +libz.so.1\+0x3f20")
        self.assertIn("-640640 B live", text)
        self.assertRegex(self.text(*between, "--format", "nmt"), r"libz.so.1 .* \+3910KB")

        difference = self.json(*between).process()["difference"]
        before, now = (self.json(FIXTURE, "--at", at).process() for at in (5, 25))
        self.assertEqual(difference["rss_bytes"], now["rss_bytes"] - before["rss_bytes"])
        for part, key in ("categories", "resident_bytes"), ("sites", "live_bytes"):
            sums = [sum(each[key] for each in whole[part]) for whole in (difference, now, before)]
            self.assertEqual(sums[0], sums[1] - sums[2])
        self.assertEqual(difference["sites"][0]["stack"][1]["function"], "deflateInit2_")

    def test_hostile_names_stay_text(self):
        for format in "text", "nmt":
            for difference in (), ("--since", "first"):
                text = self.text(FIXTURE, "--at", "peak", "-T", 9, "--format", format, *difference)
                self.assertIn(HOSTILE, text)
                self.assertRegex(text, r"\A[ -~\n]*\Z")

    def test_bad_requests_are_explained(self):
        unsplit = altered(self.directory, "UPDATE sites SET thread_name = NULL")
        for arguments, status, message in [
            ((), 2, "recording"),
            ((FIXTURE, "--at", "1h"), 2, "ends at 30s"),
            ((FIXTURE, "--since", "noon"), 2, "first, last, peak"),
            ((FIXTURE, "-a"), 2, "invalid option"),
            ((FIXTURE, "--weight", "heavy"), 2, "bytes, count or resident"),
            ((FIXTURE, "--weight", "resident", "--ignore-free"), 2, "--ignore-free"),
            ((FIXTURE, "--live"), 2, "needs a terminal"),
            ((unsplit, "--threads"), 2, "record it again with --threads"),
            ((FIXTURE, "--base", NMT_BPF), 1, "is not a recording"),
            ((self.recording,), 1, "No such file"),
        ]:
            with self.subTest(arguments=arguments):
                done = self.nmt_bpf("report", *arguments)
                self.assertEqual((done.returncode, done.stdout), (status, ""))
                self.assertIn(message, done.stderr)

    def test_the_query_in_the_manual(self):
        query = re.search(r"(?s)```sql\n(.*?)```", (ROOT / "docs/recordings.md").read_text())[1]
        rows = self.run_command("sqlite3", "-readonly", FIXTURE, query).stdout.split()
        self.assertEqual((rows[0], rows[-1]), ("5.0|1001000", "30.0|6006000"))
