"""The base of every end-to-end test. Whatever a test starts through it is killed afterwards."""

import subprocess
import tempfile
import unittest
from functools import cached_property
from pathlib import Path
from typing import Any, Sequence, TypeVar

from .child import Child
from .environment import IN_GUEST, NMT_BPF, program
from .target import Target
from .tracer import Tracer

T = TypeVar("T")
# For bursts of new stacks that must all stay whole while other tests keep the machine busy.
ROOMY_RING = "--ring-size=64m"


def also_on_guests(test: T) -> T:
    """Marks a test or class whose result depends on the kernel. Keep it small: guests are slow."""
    setattr(test, "on_guests", True)
    return test


def not_on_guests(test: T) -> T:
    """Exempts one test from its class's `also_on_guests`."""
    setattr(test, "on_guests", False)
    return test


def guest_only(test: T) -> T:
    """Marks a test or class that affects the whole machine. It has the guest to itself."""
    setattr(test, "needs_guest", True)
    return also_on_guests(test)


def has_mark(test: unittest.TestCase, mark: str) -> bool:
    return getattr(getattr(test, test._testMethodName), mark, getattr(test, mark, False))


class TestCase(unittest.TestCase):
    def run(self, result: unittest.TestResult | None = None) -> unittest.TestResult | None:
        if has_mark(self, "needs_guest") and not IN_GUEST:
            raise RuntimeError(f"{self.id()} may only run in a guest; use tests/e2e/run.py")
        return super().run(result)

    @cached_property
    def directory(self) -> Path:
        """An empty directory for this test."""
        return Path(self.enterContext(tempfile.TemporaryDirectory(prefix="nmt-test-")))

    def spawn(self, *argv: object, **options: Any) -> Child:
        """Starts any command. The options are those of `Child`."""
        child = Child(argv, **options)
        self.addCleanup(child.close)
        return child

    def start(self, name: str | Path, *arguments: object, **options: Any) -> Target:
        """Starts a test program, or any by absolute path, and waits for its first checkpoint."""
        return Target(self.spawn(program(name), *arguments, **options))

    def trace(self, *arguments: object, format: str = "json", **options: Any) -> Tracer:
        """Starts nmt-bpf. Unless given an interval, it reports only when asked and at the end."""
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        interval = () if {"-i", "--interval"} & set(own) else ("-i", "2h")
        child = self.spawn(NMT_BPF, "--format", format, *interval, *arguments, **options)
        launches = "--" in arguments or "-c" in own
        return Tracer(child, child.stderr if launches else child.stdout)

    def attach(self, target: Target | Child, *arguments: object, **options: Any) -> Tracer:
        return self.trace("-p", target.pid, *arguments, **options)

    def launch(
        self, command: Sequence[Any], *arguments: object, **options: Any
    ) -> tuple[Target, Tracer]:
        """Has nmt-bpf start a command, whose first word is as for `start`."""
        tracer = self.trace(*arguments, "--", program(command[0]), *command[1:], **options)
        return Target(tracer.child), tracer

    def run_command(self, *argv: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, with no input."""
        child = self.spawn(*argv, **options)
        child.stdin.close()
        status = child.wait()
        return subprocess.CompletedProcess(child.argv, status, child.stdout.text, child.stderr.text)

    def nmt_bpf(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.run_command(NMT_BPF, *arguments, **options)
