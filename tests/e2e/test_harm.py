"""A traced process behaves as it does untraced, whatever befalls it or the tracer."""

import random
import signal
import time

from support import NMT_BPF, TestCase, also_on_guests, proc, program, wait_until
from support.environment import IN_GUEST


@also_on_guests
class FragilePrograms(TestCase):
    def test_bad_alloc_passes_through_operator_new(self):
        target = self.start("throwing")
        tracer = self.attach(target)
        self.assertEqual(target.step("done")["caught"], 100)
        self.assertEqual(tracer.process().live(), (4012, 2))
        self.assertEqual(target.finish(), 0)

    def test_longjmp_out_of_malloc(self):
        target = self.start("fragile", "longjmp")
        tracer = self.attach(target)
        target.step("done")
        process = tracer.process()
        self.assertEqual(process.live("afterwards"), (2002, 2))
        self.assertEqual(process.live(), (2002, 2))
        self.assertEqual(target.finish(), 0)

    def check_sandboxed(self, target, tracer):
        target.step("done")
        self.assertEqual(tracer.process().site("afterwards").live, (1001, 1))
        self.assertEqual(target.finish(), 0)

    def test_a_seccomp_filter_from_before_the_attach(self):
        target = self.start("fragile", "seccomp")
        target.step("sandboxed")
        self.check_sandboxed(target, self.attach(target))

    def test_a_seccomp_filter_from_after_the_attach(self):
        target = self.start("fragile", "seccomp")
        tracer = self.attach(target)
        target.step("sandboxed")
        self.check_sandboxed(target, tracer)


class Interruptions(TestCase):
    rounds = 1 if IN_GUEST else 6

    @also_on_guests
    def test_the_tracer_ends_at_random_moments(self):
        # Its five busy threads would leave the tracer little of a guest's time.
        target = self.start("/usr/bin/nice", program("workout"))
        began = time.monotonic()
        tracer = self.attach(target)
        start_up = time.monotonic() - began
        self.assertTrue(proc.breakpoints(target.pid))
        self.interrupt(target, tracer.child, signal.SIGKILL)

        chance = random.Random(1)
        for _ in range(self.rounds):
            child = self.spawn(NMT_BPF, "-p", target.pid, *chance.choice([[], ["--children"]]))
            # About half of the signals come while it is still attaching.
            time.sleep(chance.uniform(0, 2 * start_up))
            self.interrupt(target, child, chance.choice([signal.SIGKILL, signal.SIGTERM]))

    def interrupt(self, target, tracer, number):
        tracer.signal(number)
        self.assertIn(tracer.wait(), (0, -number), tracer.stderr.text)
        target.step("well")
        wait_until(lambda: not proc.breakpoints(target.pid), "the breakpoints were gone")
