"""A running nmt-bpf."""

import signal
from contextlib import contextmanager
from typing import Iterator

from . import proc
from .child import Child, Lines
from .environment import wait_until
from .report import Process, Report


def _is_report(line: str) -> bool:
    return line.startswith('{"')


class Tracer:
    """A new one has its probes in place. `output` is the stream that its reports go to."""

    def __init__(self, child: Child, output: Lines) -> None:
        self.child = child
        self.pid = child.pid
        self.output = output
        child.stderr.find(lambda line: line.startswith("Tracing "), "nmt-bpf began tracing")

    def report(self) -> Report:
        """Asks for a report now."""
        start = len(self.output.lines)
        self.child.signal(signal.SIGUSR1)
        return Report(self.output.lines[self.output.find(_is_report, "a report came", start)])

    def process(self, pid: int | None = None) -> Process:
        return self.report().process(pid)

    def wait_for(self, pid: int, name: str) -> None:
        """Waits until the allocator of a new process, or of a new program in it, is probed."""

        def is_probed(process: Process) -> bool:
            running = (process["pid"], process["name"], process["exited"]) == (pid, name, False)
            return running and bool(process["allocators"])

        wait_until(lambda: any(map(is_probed, self.report().processes)), f"{name} was traced")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Its probes go on filling the ring meanwhile."""
        self.child.signal(signal.SIGSTOP)
        wait_until(lambda: proc.status(self.pid)["State"][0] == "T", "the tracer had stopped")
        yield
        self.child.signal(signal.SIGCONT)

    def stop(self, number: int = signal.SIGINT) -> None:
        self.child.signal(number)
        if (status := self.child.wait()) != 0:
            raise AssertionError(f"nmt-bpf ended with status {status}")

    def reports(self) -> list[Report]:
        """All so far."""
        return [Report(line) for line in self.output.lines if _is_report(line)]

    def last_report(self, status: int = 0) -> Report:
        """Waits for nmt-bpf to end, as it does after `stop` or once its targets have exited."""
        if (actual := self.child.wait()) != status:
            raise AssertionError(f"nmt-bpf ended with status {actual}, not {status}")
        if not (reports := self.reports()):
            raise AssertionError("nmt-bpf ended without a report")
        return reports[-1]
