"""Starts the workloads and the tools of one topic, and ends them afterwards."""

import json
import os
import shutil
import signal
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from child import Child

SOURCE = Path(__file__).resolve().parent
PYTHON_WORKLOAD = ["/usr/bin/python3", str(SOURCE / "programs/documents.py")]


@dataclass(frozen=True)
class Settings:
    build: Path
    rounds: int
    scale: float


class Workload(Child):
    """Runs on a copy of libc of its own. A uprobe belongs to a file, so its probes share no
    instruction with those of any other tool on the machine."""

    def __init__(self, command: Sequence[str | Path], directory: Path) -> None:
        maps = Path("/proc/self/maps").read_text().split()
        libc = next(word for word in maps if word.endswith("/libc.so.6"))
        self.libc = Path(shutil.copy(libc, directory))
        super().__init__(command, {**os.environ, "LD_LIBRARY_PATH": str(directory)})


class Tracer(Child):
    def report(self) -> dict[str, Any]:
        self.signal(signal.SIGUSR1)
        process: dict[str, Any] = json.loads(self.expect(self.output, "{"))["processes"][0]
        return process

    def link_kind(self) -> str:
        for descriptor in Path(f"/proc/{self.pid}/fdinfo").iterdir():
            with suppress(FileNotFoundError):
                if "probe_multi" in descriptor.read_text():
                    return "multi"
        return "perf"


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

    def workload(self, command: Sequence[str | Path], first_job: str) -> Workload:
        workload = Workload(command, self.directory())
        self.callback(workload.close_input)
        workload.time_job(first_job)
        return workload

    def c_workload(self, first_job: str = "pairs 1") -> Workload:
        return self.workload([self.program("workload")], first_job)

    def tracer(self, workload: Workload, level: str = "detail", interval: str = "2h") -> Tracer:
        options = ["--format", "json", "--level", level, "--interval", interval]
        tracer = Tracer([self.nmt_bpf, "-p", str(workload.pid), *options])
        self.callback(tracer.interrupt)
        tracer.expect(tracer.errors, "Tracing ")
        return tracer

    def floor(self, workload: Workload, link_kind: str) -> Child:
        return self._attach([self.program("floor"), link_kind, str(workload.pid), workload.libc])

    def bpftrace(self, workload: Workload) -> Child:
        script = (SOURCE / "memleak.bt").read_text().replace(":LIBC:", f":{workload.libc}:")
        # The dynamic linker would go on without it.
        scope = (self.settings.build / "bench/preloads/scope.so").resolve(strict=True)
        command = ["bpftrace", "-B", "line", "-p", str(workload.pid), "-e", script]
        return self._attach(["env", f"LD_PRELOAD={scope}", f"BENCH_PID={workload.pid}", *command])

    def _attach(self, command: Sequence[str | Path]) -> Child:
        tool = Child(command)
        self.callback(tool.interrupt)
        tool.expect(tool.output, "attached")
        return tool
