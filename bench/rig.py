"""Starts the workloads and the tools of one topic, and ends them afterwards."""

import json
import os
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from child import Child, Failure

SOURCE = Path(__file__).resolve().parent
PYTHON_WORKLOAD = ["/usr/bin/python3", str(SOURCE / "programs/documents.py")]


@dataclass(frozen=True)
class Settings:
    build: Path
    rounds: int
    scale: float


def library(name: str) -> Path:
    return Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), name)


class Workload(Child):
    """Runs on a copy of its allocator's library. A uprobe belongs to a file, so its probes share no
    instruction with those of any other tool on the machine."""

    def __init__(
        self,
        command: Sequence[str | Path],
        directory: Path,
        env: Mapping[str, str] | None = None,
        allocator: str = "libc.so.6",
    ) -> None:
        self.allocator = Path(shutil.copy(library(allocator), directory))
        super().__init__(command, {**os.environ, "LD_LIBRARY_PATH": str(directory), **(env or {})})


class Tracer(Child):
    def report(self) -> dict[str, Any]:
        self.signal(signal.SIGUSR1)
        process: dict[str, Any] = json.loads(self.expect(self.output, "{"))["processes"][0]
        return process


class Rig(ExitStack):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.nmt_bpf = settings.build / "nmt-bpf"

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.settings.scale))

    def program(self, name: str) -> Path:
        return self.settings.build / "bench/programs" / name

    def directory(self) -> Path:
        # Not under /tmp, which may forbid mapping code.
        return Path(self.enter_context(tempfile.TemporaryDirectory(dir=self.settings.build)))

    def workload(
        self, command: Sequence[str | Path], first_job: str, env: Mapping[str, str] | None = None
    ) -> Workload:
        workload = Workload(command, self.directory(), env)
        self.callback(workload.close_input)
        workload.time_job(first_job)
        return workload

    def c_workload(self, first_job: str = "pairs 1") -> Workload:
        return self.workload([self.program("workload")], first_job)

    def tracer(
        self, workload: Child, *more: str, level: str = "detail", interval: str = "2h"
    ) -> Tracer:
        options = ["--format", "json", "--level", level, "--interval", interval, *more]
        tracer = Tracer([self.nmt_bpf, "-p", str(workload.pid), *options])
        self.callback(tracer.interrupt)
        tracer.expect(tracer.errors, "Tracing ")
        return tracer

    def floor(self, workload: Workload, link_kind: str, *more_functions: str) -> Child:
        command = [
            str(self.program("floor")),
            link_kind,
            str(workload.pid),
            str(workload.allocator),
        ]
        return self._attach(
            ["env", f"LD_PRELOAD={library(workload.allocator.name)}", *command, *more_functions]
        )

    def can_link(self, workload: Workload, link_kind: str) -> bool:
        try:
            self.floor(workload, link_kind).interrupt()
        except Failure:
            return False
        return True

    def link_kind(self) -> str:
        """The one that nmt-bpf uses on this kernel."""
        check = subprocess.run([self.nmt_bpf, "check"], capture_output=True, text=True)
        return "multi" if "multi" in check.stdout else "perf"

    def bpftrace(self, workload: Workload) -> Child:
        script = (SOURCE / "memleak.bt").read_text().replace(":LIBC:", f":{workload.allocator}:")
        # The dynamic linker would go on without it.
        scope = (self.settings.build / "bench/preloads/scope.so").resolve(strict=True)
        command = ["bpftrace", "-B", "line", "-p", str(workload.pid), "-e", script]
        return self._attach(["env", f"LD_PRELOAD={scope}", f"BENCH_PID={workload.pid}", *command])

    def _attach(self, command: Sequence[str | Path]) -> Child:
        tool = Child(command)
        self.callback(tool.interrupt)
        tool.expect(tool.output, "attached")
        return tool
