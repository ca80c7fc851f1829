"""What level minimal costs its target, and what its hooks cost every other process."""

from dataclasses import dataclass, field
from typing import Iterator

from child import Failure
from figures import Figure, Table, at_most
from rig import Rig, Workload

TITLE = "Level minimal"

REPEATS = 40


@dataclass
class Job:
    title: str
    workload: Workload
    name: str
    count: int
    target: float | None = None
    alone: list[float] = field(default_factory=list)
    traced: list[float] = field(default_factory=list)

    def nanoseconds(self) -> float:
        """The best of many short runs, since a difference of 2% is less than one run's noise."""
        line = f"{self.name} {self.count}"
        return min(self.workload.time_job(line) for _ in range(REPEATS)) / self.count * 1e9

    def row(self) -> list[object]:
        alone, traced = Figure(self.alone), Figure(self.traced)
        ratio = traced / alone
        target = at_most(ratio.median, self.target) if self.target else ""
        return [self.title, alone, traced, f"{(traced - alone).median:+,.1f}", ratio, target]


def run(rig: Rig) -> Iterator[Table]:
    target, bystander = rig.c_workload(), rig.c_workload()
    faults = rig.scaled(2_000)
    jobs = [
        Job("malloc and free in the target", target, "pairs", rig.scaled(500_000), target=1.02),
        Job("page fault in the target", target, "faults", faults),
        Job("page fault in another process", bystander, "faults", faults),
        Job("system call in another process", bystander, "syscalls", rig.scaled(25_000)),
    ]
    lost = 0
    for _ in range(rig.settings.rounds):
        # The hooks are on for the whole host, so the baseline needs a time with no tracer at all.
        for job in jobs:
            job.alone.append(job.nanoseconds())
        tracer = rig.tracer(target, level="minimal")
        # Its first report reads symbols, on a core that may share its caches with the target's.
        tracer.report()
        for job in jobs:
            job.traced.append(job.nanoseconds())
        report = tracer.report()
        tracer.interrupt()
        lost += report["lost_events"]
        seen = sum(site["total_count"] for site in report["sites"] if site["kind"] == "pages")
        if not report["lost_events"] and seen < faults * REPEATS:
            raise Failure(f"nmt-bpf counted {seen} of {faults * REPEATS} page faults")
    yield Table(
        ["ns for one", "no tracer", f"tracing ({lost} events lost)", "added", "ratio", "target"],
        [job.row() for job in jobs],
    )
