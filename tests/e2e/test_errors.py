"""What cannot be traced gets a message with the cause and the next step."""

import shutil
from pathlib import Path

from support import NMT_BPF, TestCase, also_on_guests, guest_only, proc

NOBODY = {"user": 65534, "group": 65534, "extra_groups": [], "cwd": "/"}
WITHOUT_BTF = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs no /sys/kernel/btf; exec "$@"',
    "-",
]


class Refusals(TestCase):
    def check_refusal(self, result, *patterns):
        self.assertEqual(result.returncode, 1)
        self.assertNotIn("Tracing ", result.stderr)
        for pattern in patterns:
            self.assertRegex(result.stdout + result.stderr, pattern)

    def as_nobody(self, *arguments):
        self.directory.chmod(0o755)
        return self.run_command(shutil.copy(NMT_BPF, self.directory), *arguments, **NOBODY)

    def test_another_users_process(self):
        self.check_refusal(self.as_nobody("-p", self.start("leak").pid), "sudo")

    def test_ones_own_process_without_privilege(self):
        target = self.spawn("cat", **NOBODY)
        self.check_refusal(self.as_nobody("-p", target.pid), "sudo")

    def test_a_command_is_not_run_without_privilege(self):
        result = self.as_nobody("--", "echo", "it ran")
        self.check_refusal(result, "sudo")
        self.assertEqual(result.stdout, "")

    def test_no_btf(self):
        result = self.run_command(*WITHOUT_BTF, NMT_BPF, "-p", self.start("leak").pid)
        self.check_refusal(result, "CONFIG_DEBUG_INFO_BTF")

    def test_no_such_pid(self):
        pid = Path("/proc/sys/kernel/pid_max").read_text().strip()
        self.check_refusal(self.nmt_bpf("-p", pid), pid, "(?i)no such process|no process")

    @guest_only
    def test_a_kernel_thread(self):
        self.assertEqual(proc.status(2)["Name"], "kthreadd")
        self.check_refusal(self.nmt_bpf("-p", 2), "kernel thread")

    def test_no_allocator(self):
        target = self.start("no_allocator")
        self.check_refusal(self.nmt_bpf("-p", target.pid), str(target.pid), "--level minimal")
        self.assertEqual(target.finish(), 0)

    def test_an_unwritable_file(self):
        file = self.directory / "missing" / "report.json"
        result = self.nmt_bpf("-p", self.start("leak").pid, "-f", file)
        self.check_refusal(result, "missing/report.json", "No such file")

    @also_on_guests
    def test_check_passes_where_tracing_works(self):
        target = self.start("leak")
        result = self.nmt_bpf("check", "-p", target.pid)
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertIn("glibc", result.stdout)
        self.assertEqual(proc.breakpoints(target.pid), [])

    def test_check_without_privilege(self):
        self.check_refusal(self.as_nobody("check"), "sudo")

    def test_check_without_btf(self):
        result = self.run_command(*WITHOUT_BTF, NMT_BPF, "check")
        self.check_refusal(result, "CONFIG_DEBUG_INFO_BTF")
