"""`nmt-bpf ctl`, against tracers in a group of the test's own."""

import hashlib
import json
import os
import re
import shutil
import signal
import socket
from pathlib import Path

from support import NMT_BPF, TestCase, also_on_guests

NOBODY = 65534


class Control(TestCase):
    def setUp(self):
        self.env = {"NMT_BPF_GROUP": self.directory}
        self.target = self.start("leak")

    def begin(self, *options, target=None, **env):
        return self.attach(target or self.target, *options, env=self.env | env)

    def ctl(self, *words, status=0):
        result = self.nmt_bpf("ctl", *words, env=self.env)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr if status else result.stdout

    def ctl_as_nobody(self, *words):
        self.directory.chmod(0o755)
        copy = shutil.copy(NMT_BPF, self.directory)
        return self.run_command(copy, "ctl", *words, env=self.env, user=NOBODY, cwd="/")

    def address_prefix(self):
        return f"nmt-bpf/{hashlib.sha256(bytes(self.directory)).hexdigest()[:16]}/"

    def connect(self):
        table = Path("/proc/net/unix").read_text(errors="replace")
        client = self.enterContext(socket.socket(socket.AF_UNIX))
        client.connect("\0" + re.search(f"@({self.address_prefix()}.*)", table)[1])
        return client

    @also_on_guests
    def test_summary_detail_and_their_differences(self):
        tracer = self.begin()
        self.target.step()
        summary = self.ctl("summary", "scale=b")
        self.assertRegex(summary, r"(?m)^- +leak \(reserved=10010, committed=10010\)$")
        self.assertNotIn("Details:", summary)
        self.assertIn("(malloc=10KB type=leak #10)", self.ctl("detail"))
        self.assertIn("ctl baseline", self.ctl("summary.diff", status=1))

        self.assertEqual(self.ctl("baseline"), "Baseline taken\n")
        self.target.step()
        self.target.step()
        self.assertIn("(malloc=30030 +20020 #30 +20)", self.ctl("summary.diff", "scale=B"))
        detail = self.ctl("detail.diff", "scale=KB")
        self.assertRegex(detail, r"(?s)\] leak \(leak.c:.*\(malloc=29KB \+20KB type=leak #30 \+20")
        self.assertNotIn("churn", detail)
        self.assertEqual(tracer.reports(), [])

    def test_statistics_and_other_formats(self):
        self.begin()
        self.target.step()
        statistics = self.ctl("statistics")
        self.assertIn("Total entries: ", statistics)
        self.assertIn("Empty entries (nothing live): 1 ", statistics)
        self.assertIn("Live blocks (load): 10 ", statistics)
        self.assertIn("9.8 KB in 10 blocks, none freed", self.ctl("detail", "--format", "text"))
        report = json.loads(self.ctl("detail", "--format", "json"))
        self.assertEqual(report["processes"][0]["pid"], self.target.pid)

    def test_the_map_names_who_made_a_mapping(self):
        target = self.start("swell")
        self.begin(target=target)
        target.step()
        traced = self.nmt_bpf("map", "-p", target.pid, env=self.env)
        self.assertEqual(traced.returncode, 0)
        self.assertIn("swell.c", traced.stdout)

    @also_on_guests
    def test_levels_go_down_and_up(self):
        tracer = self.begin("--level", "minimal")
        self.target.step()
        self.assertEqual(self.ctl("level=summary"), "Level is now summary\n")
        self.target.step()
        process = tracer.process()
        self.assertEqual((process["level"], process["sites"]), ("summary", []))
        self.assertEqual(process.category("leak")["malloc_bytes"], 10010)
        self.assertIn("level=detail", self.ctl("detail", status=1))

        self.ctl("level=detail")
        self.target.step()
        self.assertEqual(tracer.process().live("leak"), (20020, 20))
        self.ctl("level=minimal")
        self.target.step()
        self.ctl("level=detail")
        site = tracer.process().site("leak")
        self.assertEqual((site.total, site["estimated"]), ((20020, 20), True))

    def test_shutdown_ends_with_a_last_report(self):
        tracer = self.begin()
        self.target.step()
        self.assertIn("turned off", self.ctl("shutdown"))
        self.target.step()
        self.assertEqual(tracer.last_report().process().live(), (10010, 10))
        self.assertIn("no tracer is running", self.ctl("summary", status=1))

    def test_one_of_several_tracers_is_picked_by_pid(self):
        other = self.start("leak")
        first, second = self.begin(), self.begin(target=other)
        self.assertIn(f"{second.pid} (tracing {other.pid})", self.ctl("summary", status=1))
        for pid in other.pid, second.pid:
            self.assertRegex(self.ctl("-p", pid, "summary"), f"^{other.pid}:\n")
        self.assertIn("not being traced", self.ctl("-p", os.getpid(), "summary", status=1))
        first.child.signal(signal.SIGKILL)
        first.child.wait()
        self.assertRegex(self.ctl("summary"), f"^{other.pid}:\n")

    def test_only_root_and_the_owner_are_answered(self):
        tracer = self.begin()
        refused = self.ctl_as_nobody("shutdown")
        self.assertEqual(refused.returncode, 1)
        self.assertIn("only root and its owner", refused.stderr)
        tracer.stop()
        self.begin(SUDO_UID=NOBODY, SUDO_GID=NOBODY)
        self.assertIn("Total: reserved=", self.ctl_as_nobody("summary").stdout)

    def test_a_listener_of_another_user_is_not_believed(self):
        listener = self.enterContext(socket.socket(socket.AF_UNIX))
        listener.bind(f"\0{self.address_prefix()}impostor")
        script = f"import socket; socket.socket(fileno={listener.fileno()}).listen()"
        options = {"user": NOBODY, "pass_fds": [listener.fileno()], "cwd": "/"}
        self.run_command("/usr/bin/python3", "-c", script, **options).check_returncode()
        self.assertIn(f"listens as user {NOBODY}", self.ctl("summary", status=1))
        self.begin()
        self.assertIn("Total: reserved=", self.ctl("summary"))

    def test_bad_clients_hold_up_nobody(self):
        tracer = self.begin()
        self.connect()
        self.connect().sendall(b"det")
        self.connect().sendall(b"detail\n")
        with self.connect() as impatient:
            impatient.sendall(b"detail\n")
        for request in b"\xff\0\n", b"x" * 2000:
            client = self.connect()
            client.sendall(request)
            self.assertEqual(client.recv(6), b"error ")
        self.assertIn("Total: reserved=", self.ctl("summary"))
        tracer.stop()

    def test_bad_usage_needs_no_tracer(self):
        for words, cause in (
            ((), "give an action"),
            (("sumary",), "'sumary' is not an action"),
            (("summary", "detail"), "second action"),
            (("summary", "scale=PB"), "B, KB, MB or GB"),
            (("level=off",), "minimal, summary or detail"),
        ):
            with self.subTest(words=words):
                self.assertIn(cause, self.ctl(*words, status=2))
