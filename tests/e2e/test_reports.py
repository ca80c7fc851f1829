"""What goes to the terminal, and to files."""

import json
import os
import re

from support import TestCase

NOBODY = 65534
SUDO = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY}


class ReportCase(TestCase):
    def report(self, *options, **keywords):
        """The last report on a process that leaked 10,010 bytes."""
        target = self.start("leak")
        tracer = self.attach(target, *options, **keywords)
        target.step()
        tracer.stop()
        return tracer.output.text


class Terminal(ReportCase):
    def test_the_default_report_fits_a_screen(self):
        script = "kept = [bytes(n) for n in range(600, 3000)]; import json, ssl, sqlite3"
        lines = self.nmt_bpf("-i", "2h", "--", "/usr/bin/python3", "-c", script).stderr.splitlines()
        self.assertLessEqual(len(lines), 55)
        self.assertLessEqual(max(map(len, lines)), 100)
        self.assertRegex("\n".join(lines), r"(?s)\nTotal .*\n1\. .*No events lost.*It ended with")

    def test_text_gives_exact_bytes_and_blocks_on_request(self):
        text = self.report("--scale", "B", "-a", "--threads", format="text")
        self.assertRegex(text, r"\n1\. .*10010 B in 10 blocks, none freed  \[leak\]\n")
        self.assertRegex(text, r"in thread \d+ \(leak\)\n +leak \(leak.c:\d+\)\n +main ")
        self.assertEqual(len(set(re.findall(r"addr = (\w+) size = 1001 ", text))), 10)
        self.assertNotIn("churn", text)
        text = self.report("--ignore-free", format="text")
        self.assertRegex(text, r"\n1\. 20 KB allocated in 10 blocks, 0 B still live.*\n +churn")

    def test_nmt_agrees_with_json(self):
        path = self.directory / "last.json"
        text = self.report("--scale", "B", "-f", path, format="nmt")
        categories = json.loads(path.read_text())["processes"][0]["categories"]
        expected = {c["name"]: c["committed_bytes"] for c in categories if c["reserved_bytes"]}
        shown = re.findall(r"(?m)^- +(.*) \(reserved=[1-9]\d*, committed=(\d+)\)$", text)
        self.assertEqual({name: int(committed) for name, committed in shown}, expected)
        self.assertRegex(text, rf"Total: reserved=\d+, committed={sum(expected.values())}\n")
        self.assertRegex(text, r"(?s)Virtual memory map:.*Details:.*No events lost.*Tracing slows")

    def test_interval_and_count(self):
        result = self.nmt_bpf("-p", self.start("leak").pid, "--format", "json", "0.1", "3")
        self.assertEqual((result.returncode, len(result.stdout.splitlines())), (0, 3))

    def test_help_version_and_unknown_options(self):
        self.assertRegex(self.nmt_bpf("--version").stdout, r"^nmt-bpf \d+\.\d+\.\d+\n$")
        for command in [], ["map"], ["ctl"], ["check"]:
            with self.subTest(command=command):
                usage = " ".join(["Usage: nmt-bpf", *command, "[OPTION...]"])
                self.assertIn(usage, self.nmt_bpf(*command, "-h").stdout)
                result = self.nmt_bpf(*command, "--frobnicate")
                self.assertEqual((result.returncode, result.stdout), (2, ""))
                self.assertIn("--frobnicate", result.stderr)


class Files(ReportCase):
    def refusal(self, path, status=1):
        result = self.nmt_bpf("-p", self.start("leak").pid, "-d", "0.1", "-f", path)
        self.assertEqual(result.returncode, status)
        self.assertNotIn("Tracing ", result.stderr)
        return result.stderr

    def test_each_report_replaces_the_file_or_gets_its_own(self):
        names = "last.JSON", "%n.txt"
        options = [word for name in names for word in ("-f", self.directory / name)]
        pid = self.start("leak").pid
        result = self.nmt_bpf("-p", pid, "--format", "json", *options, "0.1", "2", env=SUDO)
        files = {path.name: path for path in self.directory.iterdir()}
        self.assertEqual(files.keys(), {"last.JSON", "1.txt", "2.txt"})
        self.assertEqual(files["last.JSON"].read_text(), result.stdout.splitlines(True)[-1])
        self.assertRegex(files["2.txt"].read_text(), f"^pid {pid} leak")
        for path in files.values():
            self.assertEqual((path.stat().st_uid, path.stat().st_gid), (NOBODY, NOBODY))

    def test_someone_elses_link_is_not_followed(self):
        precious = self.directory / "precious.json"
        precious.write_text("precious")
        for name, destination, path in (
            ("link.json", precious, "link.json"),
            ("folder", self.directory, "folder/precious.json"),
        ):
            (self.directory / name).symlink_to(destination)
            os.lchown(self.directory / name, NOBODY, NOBODY)
            self.assertIn("symbolic link that belongs to", self.refusal(self.directory / path))
        self.assertEqual(precious.read_text(), "precious")

    def test_a_link_planted_later_is_not_followed_either(self):
        path, precious = self.directory / "report.json", self.directory / "precious"
        precious.write_text("precious")
        tracer = self.attach(self.start("leak"), "-f", path)
        path.symlink_to(precious)
        os.lchown(path, NOBODY, NOBODY)
        tracer.report()
        tracer.child.stderr.find(lambda line: "symbolic link" in line, "the refusal")
        self.assertEqual(precious.read_text(), "precious")

    def test_streams(self):
        first, second = self.report("-f", "/dev/stdout", "-f", "/dev/null").splitlines()
        self.assertEqual(first, second)
        fifo = self.directory / "pipe.txt"
        os.mkfifo(fifo)
        reader = self.spawn("cat", fifo)
        self.report("-f", fifo)
        reader.wait()
        self.assertIn("in 10 blocks", reader.stdout.text)
        self.assertTrue(fifo.is_fifo())

    def test_an_unknown_extension_is_bad_usage(self):
        self.assertIn(".txt, .json", self.refusal(self.directory / "report.csv", status=2))
