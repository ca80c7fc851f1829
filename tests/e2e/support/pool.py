"""Runs tests side by side, each in a process group of its own that is killed afterwards."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import tempfile
import time
import unittest
from dataclasses import dataclass
from typing import Iterator

from .case import has_mark
from .environment import PATIENCE

Batch = list[unittest.TestCase]


@dataclass
class Outcome:
    name: str
    verdict: str  # passed, failed or skipped
    detail: str = ""
    seconds: float = 0


def _outcomes(batch: Batch) -> list[Outcome]:
    result = unittest.TestResult()
    unittest.TestSuite(batch).run(result)
    outcomes = {test.id(): Outcome(test.id(), "passed") for test in batch}
    problems = result.errors + result.failures
    problems += [(test, "passed unexpectedly\n") for test in result.unexpectedSuccesses]
    skips = result.skipped + [(test, "expected to fail") for test, _ in result.expectedFailures]
    for verdict, entries in ("skipped", skips), ("failed", problems):
        for test, detail in entries:
            # A subtest counts against its test, and a class's set-up against all of its tests.
            name = getattr(test, "test_case", test).id()
            for outcome in [outcomes[name]] if name in outcomes else outcomes.values():
                outcome.verdict = verdict
                outcome.detail += detail if name == test.id() else f"{test.id()}: {detail}"
    return list(outcomes.values())


class _Worker:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.started = time.monotonic()
        self.deadline = self.started + 5 * PATIENCE
        self.log = tempfile.TemporaryFile()
        self.results, sender = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.get_context("fork").Process(target=self._run, args=[sender])
        self.process.start()
        sender.close()

    def _run(self, sender: multiprocessing.connection.Connection) -> None:
        os.setsid()
        os.dup2(self.log.fileno(), 1)
        os.dup2(self.log.fileno(), 2)
        # A shell starts background jobs with SIGINT ignored, and our children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        outcomes = _outcomes(self.batch)
        sys.stdout.flush()
        sender.send(outcomes)
        signal.pause()

    def kill(self) -> None:
        assert self.process.pid
        try:
            os.killpg(self.process.pid, signal.SIGKILL)
        except ProcessLookupError:
            self.process.kill()
        self.process.join()

    def collect(self) -> list[Outcome]:
        outcomes = [Outcome(test.id(), "failed", "hung or crashed\n") for test in self.batch]
        try:
            if self.results.poll():
                outcomes = self.results.recv()
        except EOFError:
            pass
        self.kill()
        with self.log, self.results:
            self.log.seek(0)
            log = self.log.read().decode(errors="replace")
        for outcome in outcomes:
            outcome.seconds = (time.monotonic() - self.started) / len(outcomes)
            if outcome.verdict == "failed":
                outcome.detail += log
        return outcomes


def _batches(tests: list[unittest.TestCase]) -> list[Batch]:
    """One test each, except that a class with its own setUpClass stays together."""
    batches: dict[object, Batch] = {}
    for test in tests:
        shares = any(
            "setUpClass" in vars(base) and base is not unittest.TestCase
            for base in type(test).__mro__
        )
        batches.setdefault(type(test) if shares else test.id(), []).append(test)
    return sorted(batches.values(), key=lambda batch: has_mark(batch[0], "needs_guest"))


def run_tests(tests: list[unittest.TestCase], jobs: int) -> Iterator[Outcome]:
    waiting = _batches(tests)
    running: list[_Worker] = []
    try:
        while waiting or running:
            while waiting and len(running) < (
                1 if has_mark(waiting[0][0], "needs_guest") else jobs
            ):
                running.append(_Worker(waiting.pop(0)))
            multiprocessing.connection.wait([worker.results for worker in running], timeout=5)
            for worker in list(running):
                if worker.results.poll() or time.monotonic() > worker.deadline:
                    running.remove(worker)
                    yield from worker.collect()
    finally:
        for worker in running:
            worker.kill()
