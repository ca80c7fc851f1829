"""The live view, in tmux."""

import re
import shlex
import subprocess

from support import NMT_BPF, TestCase, wait_until
from support.recordings import FIXTURE, HOSTILE, hunting


class Live(TestCase):
    def tmux(self, *arguments):
        socket = self.directory / "tmux"
        command = "tmux", "-S", socket, "-f", "/dev/null", "-u", *map(str, arguments)
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)

    def show(self, *arguments, terminal="screen"):
        command = shlex.join(map(str, ["env", f"TERM={terminal}", NMT_BPF, *arguments, "--live"]))
        script = (
            f'before=$(stty -g); {command}; status=$?; [ "$before" = "$(stty -g)" ] && '
            'echo "status $status, terminal restored"; read _'
        )
        self.tmux("new-session", "-d", "-x", 150, "-y", 50, "sh", "-c", script)
        self.addCleanup(self.tmux, "kill-server")

    def expect(self, pattern, *keys):
        """Presses the keys, and waits for the screen to match."""
        if keys:
            self.tmux("send-keys", *keys)
        screen = ""

        def matches():
            nonlocal screen
            screen = self.tmux("capture-pane", "-p")
            return re.search(pattern, screen)

        try:
            return wait_until(matches, f"the screen showed {pattern}")
        except AssertionError:
            print(screen)
            raise

    def expect_end(self, status, *keys):
        self.expect(f"status {status}, terminal restored", *keys)
        self.assertEqual(self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}"), "01\n")

    def test_a_hunt_without_a_suspect_says_so(self):
        self.show("report", hunting(self.directory))
        self.expect("No suspect is being traced in this host; watching 2")

    def test_sorts_opens_a_stack_and_resizes(self):
        self.show("report", FIXTURE, "--scale", "B")
        self.expect(r"Site\n +3003000 B.* 6006000 B +60 .*growing 11 MB/min +deflateInit2_")
        self.expect(re.escape(f"B  {HOSTILE}\n"))
        self.expect(r"Blocks v.*\n.* 300 .*steady +grow \(io.h:7\)", "s", "s", "s", "s")
        self.expect(r"(?s)0  grow \(io.h:7\)\n +1  reply \(io.c:31\).*Enter back", "Enter")
        self.expect(r"\n +0  " + re.escape(HOSTILE), "Enter", "Down", "Enter")
        self.expect(r"Blocks \^.*\n.* 1 ", "Escape", "", "r")

        for width, height in (2, 2), (60, 14):
            self.tmux("resize-window", "-x", width, "-y", height)
        self.expect(r"\Apid 4242 server(.*\n){13}q quit")
        self.tmux("resize-window", "-x", 150, "-y", 50)
        self.expect(r"Allocated +Verdict +Site")
        self.expect_end(0, "q")

    def test_shows_a_difference_and_moves_between_processes(self):
        self.show("report", FIXTURE, "--at", "peak", "--since", "15s")
        self.expect(r"(?s)\Apid 4242 server.*baseline at 15s.* \+489 KB .*libz.so.1\n")
        self.expect(r"\Apid 4243 " + re.escape(HOSTILE), "Tab")
        self.expect_end(0, "C-c")

    def test_follows_a_process_from_a_baseline(self):
        target = self.start("leak")
        self.show("-p", target.pid, "-i", "100ms", "--scale", "B")
        self.expect(rf"\Apid {target.pid} leak")
        target.step()
        self.expect(r"10010 B +\+10010 B +10010 B +10 .* leak \(")
        self.expect(r"(?s)from the baseline.*10010 B +10010 B +10 ", "b")
        target.step()
        self.expect(r"20020 B +\+10010 B +20020 B +20 ")
        self.expect(r"20020 B +\+20020 B +20020 B +20 ", "c")
        self.expect_end(0, "q")
        self.expect("20020 B in 20 blocks")

    def test_ends_with_its_target(self):
        target = self.start("leak")
        self.show("-p", target.pid)
        self.expect("q quit")
        target.child.close()
        self.expect_end(0)
        self.expect("exited")

    def test_a_terminal_that_cannot_draw_is_refused(self):
        self.show("report", FIXTURE, terminal="dumb")
        self.expect("cannot draw on a terminal of type 'dumb'")
        self.expect_end(1)
