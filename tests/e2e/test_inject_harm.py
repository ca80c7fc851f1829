"""--inject refuses what it cannot do safely, and harms nothing whenever the tracer ends."""

import os
import random
import signal
import time

from support import NMT_BPF, TestCase, also_on_guests, proc, program, sampler, wait_until
from support.sampler import needs_inject


@needs_inject
class InjectRefusals(TestCase):
    def check_refusal(self, target, cause):
        def state():
            descriptors = os.listdir(f"/proc/{target.pid}/fd")
            return proc.mappings(target.pid), descriptors, sampler.constants(target.pid)

        before = state()
        result = self.nmt_bpf("-p", target.pid, "--inject")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, f"cannot inject into pid {target.pid}: .*{cause}.*; try ")
        self.assertTrue(state() == before)
        target.step()

    def test_a_static_program(self):
        target = self.start(program("allocators/operators-static"), "forms")
        self.check_refusal(target, "linked statically")

    def test_an_allocator_in_the_program(self):
        self.check_refusal(self.start("allocators/operators-jemalloc", "forms"), "linked in")
        self.check_refusal(self.start("allocators/prefixed-je_"), "jemalloc linked in")

    @also_on_guests
    def test_a_seccomp_filter_that_would_kill(self):
        target = self.start("fragile", "seccomp")
        target.step("sandboxed")
        self.check_refusal(target, "seccomp filter")

    def test_a_debugger(self):
        target = self.start("leak")
        debugger = self.spawn("strace", "-p", target.pid)
        debugger.stderr.find(lambda line: "attached" in line, "strace attached")
        self.check_refusal(target, f"pid {debugger.pid} is debugging it")

    def test_a_command_runs_on_and_its_report_says_why_it_has_no_blocks(self):
        target, tracer = self.launch(["allocators/operators-static", "forms"], "--inject")
        target.step("done")
        self.assertIn("linked statically", " ".join(tracer.process()["notes"]))
        self.assertIn("cannot inject", tracer.child.stderr.text)
        self.assertEqual(target.finish(), 0)

    def test_options_that_cannot_go_with_it(self):
        result = self.nmt_bpf("-p", self.start("leak").pid, "--inject", "--pool", "get,put")
        self.assertEqual(result.returncode, 2)
        self.assertIn("use --sample without it", result.stderr)


@needs_inject
class InjectInterruptions(TestCase):
    rounds = 6

    def run_rounds(self, start_target):
        chance = random.Random(2)
        for number in range(self.rounds):
            # Only the first tracer of a process loads the sampler.
            if number % 3 == 0:
                target = start_target()
            options = chance.choice([[], ["--children"]]) + chance.choice([[], ["--sample", "4k"]])
            tracer = self.spawn(NMT_BPF, "-p", target.pid, "--inject", *options)
            if chance.random() < 0.5:
                self.wait_for_a_hold(target, tracer)
                time.sleep(chance.uniform(0, 0.002))
            else:
                tracer.stderr.find(lambda line: line.startswith("Tracing "), "nmt-bpf began")
                target.step("well")
            ending = chance.choice([signal.SIGKILL, signal.SIGTERM])
            tracer.signal(ending)
            self.assertIn(tracer.wait(), (0, -ending), tracer.stderr.text)
            target.step("well")
            self.assertLessEqual(len(sampler.copies(target.pid)), 1)
            if number % 3 == 2:
                target.child.signal(signal.SIGKILL)
                target.child.wait()

    def wait_for_a_hold(self, target, tracer):
        """Polls without a pause, since a hold is over in a millisecond."""
        while tracer.popen.poll() is None and not tracer.stderr.lines:
            if proc.status(target.pid)["TracerPid"] != "0":
                return

    def test_threads_that_throw_fork_and_take_signals(self):
        self.run_rounds(lambda: self.start("workout"))

    def test_threads_that_load_and_unload_libraries(self):
        libraries = program("libapple.so"), program("libberry.so")
        self.run_rounds(lambda: self.start("inject/reloading", *libraries))

    def test_a_command_whose_tracer_is_killed(self):
        target, tracer = self.launch(["workout"], "--inject", "--sample", "4k")
        target.step("well")
        tracer.child.signal(signal.SIGKILL)
        wait_until(lambda: tracer.child.popen.poll(), "nmt-bpf ended")
        target.step("well")
