"""`make soak`: the checks that take too long for every change."""

import os
import statistics
import sys
import time
import unittest

import test_harm
import test_inject_harm
from support import TestCase, proc

ROUNDS = int(os.environ["NMT_SOAK_ROUNDS"])
MINUTES = float(os.environ["NMT_SOAK_MINUTES"])


class Interruptions(test_harm.Interruptions):
    rounds = ROUNDS


class InjectInterruptions(test_inject_harm.InjectInterruptions):
    rounds = ROUNDS


class Load(TestCase):
    def early_and_late(self, figure, *arguments):
        target = self.start("workout", *arguments)
        tracer = self.attach(target, "-i", "2s")
        readings = []
        for _ in range(100):
            time.sleep(MINUTES * 60 / 100)
            target.step("well")
            readings.append(proc.kilobytes(tracer.pid, figure))
        tracer.stop()
        process = tracer.last_report().process()
        # The first quarter is left for warming up.
        early, late = statistics.median(readings[25:50]), statistics.median(readings[75:])
        print(
            f"{process['statistics']['events']} events, {process['lost_events']} lost,",
            f"{len(process['sites'])} sites;",
            f"tracer's {figure}: {early} KB early, {late} KB late, {max(readings)} KB at most",
            file=sys.__stderr__,
        )
        self.assertLess(process.live()[1], 200, "the workout itself holds few blocks")
        return early, late

    def test_the_tracers_memory_stays_flat(self):
        early, late = self.early_and_late("VmRSS")
        self.assertLess(late, early * 1.05)

    def test_only_new_stacks_take_memory(self):
        # The kernel may reclaim the tracer's file pages, which would hide a small leak.
        early, late = self.early_and_late("RssAnon", "no-signals")
        self.assertLess(late - early, 256)


if __name__ == "__main__":
    unittest.main(verbosity=2, buffer=True)
