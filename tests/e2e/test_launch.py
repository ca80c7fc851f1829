"""Commands that nmt-bpf starts."""

import json
import signal

from support import NMT_BPF, TestCase, also_on_guests, proc, program, wait_until

NOBODY = 65534


class Launch(TestCase):
    @also_on_guests
    def test_nothing_is_missed_from_the_first_instruction(self):
        target, tracer = self.launch(["counting", "failures"])
        process = tracer.process(target.pid)
        self.assertEqual(process.site("main").live, (101 * 777, 101))
        self.assertTrue(process["from_start"])

    def test_the_last_report_shows_what_was_live_at_the_exit(self):
        tracer = self.trace("-c", f"'{program('blocks')}' 3 '1001'")
        tracer.child.send("\n")
        tracer.child.stdin.close()
        site = tracer.last_report().process().site("take")
        self.assertEqual(site.live, (3003, 3))
        self.assertTrue(site["stack_complete"])

    def test_the_command_keeps_its_streams(self):
        tracer = self.trace("--", "sh", "-c", "cat; echo complaint >&2; ls /proc/$$/fd")
        tracer.child.send("input\n")
        tracer.child.stdin.close()
        tracer.last_report()
        self.assertEqual(tracer.child.stdout.text, "input\n0\n1\n2\n")
        self.assertIn("complaint\n", tracer.child.stderr.lines)

    def test_the_command_inherits_no_trace_of_us(self):
        # env lists the blocked and ignored signals but for the two that glibc keeps to itself.
        script = "env --list-signal-handling true 2>&1; grep TracerPid /proc/self/status"
        script += "; ulimit -a; env | sort"
        untraced = self.run_command("sh", "-c", script)
        self.assertEqual(self.nmt_bpf("--", "sh", "-c", script).stdout, untraced.stdout)

    def test_its_exit_status_becomes_ours(self):
        for script, status in ("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 128 + signal.SIGKILL):
            with self.subTest(script):
                self.assertEqual(self.nmt_bpf("--", "sh", "-c", script).returncode, status)

    def test_it_runs_as_the_user_who_called_sudo(self):
        sudo = {"SUDO_UID": NOBODY, "SUDO_GID": NOBODY, "SUDO_USER": "nobody"}
        script = "id -ru; id -u; id -G; grep CapEff /proc/self/status"
        result = self.nmt_bpf("--", "sh", "-c", script, env=sudo, cwd="/")
        self.assertEqual(result.stdout.split(), [str(NOBODY)] * 3 + ["CapEff:", "0" * 16])

    def test_a_command_with_threads_is_not_stopped_at_its_exit(self):
        for _ in range(5):
            target, tracer = self.launch(["fragile", "waiter"])
            target.step("waiting")
            self.assertEqual(target.finish(), 0)

    def test_a_missing_command_is_named(self):
        result = self.nmt_bpf("--", "no-such-command")
        self.assertIn(result.returncode, (1, 127))
        self.assertRegex(result.stderr, "no-such-command.*(No such file|not found)")

    def check_script(self, last_line):
        script = self.directory / "start.sh"
        script.write_text(f"#!/bin/sh\nsleep 0\n{last_line}\n")
        script.chmod(0o755)
        target, tracer = self.launch([script])
        process = tracer.process(target.pid)
        self.assertEqual(process["name"], "counting")
        self.assertEqual(process.live(), (101 * 777, 101))

    @also_on_guests
    def test_a_script_that_execs_the_real_program(self):
        self.check_script(f"exec '{program('counting')}' failures")

    def test_a_script_that_runs_it_as_a_child(self):
        self.check_script(f"'{program('counting')}' failures; exit")

    def test_the_command_runs_on_if_we_are_killed(self):
        target, tracer = self.launch(["leak"])
        tracer.child.signal(signal.SIGKILL)
        tracer.child.popen.wait()
        self.assertEqual(target.step("leaked")["blocks"], 10)

    @also_on_guests
    def test_a_held_command_runs_on_if_we_are_killed(self):
        target, tracer = self.launch(["lifecycle", "exec", program("leak")])
        tracer.child.signal(signal.SIGSTOP)
        target.resume()
        wait_until(lambda: proc.status(target.pid)["Name"] == "leak", "it had called exec")
        tracer.child.signal(signal.SIGKILL)
        target.expect("ready")
        target.step("leaked")

    @also_on_guests
    def test_from_inside_a_pid_namespace(self):
        file = self.directory / "report.json"
        unshare = "unshare --pid --fork --mount-proc --kill-child".split()
        self.run_command(*unshare, NMT_BPF, "-f", file, "--", program("counting"), "failures")
        (process,) = json.loads(file.read_text())["processes"]
        self.assertIn(101 * 777, [site["live_bytes"] for site in process["sites"]])
