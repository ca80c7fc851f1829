"""What tracing costs a JVM while it loads and compiles, and once it has settled."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from child import Child, Failure
from figures import Figure, Table, at_most
from rig import Rig

TITLE = "A JVM"

JAVA = Path(os.environ.get("JAVA_HOME", "/usr/lib/jvm/java-17-openjdk-amd64")) / "bin/java"
CLASSES = 300
REQUESTS = 2000
WARM_UP = 15
REPEATS = 3


@dataclass
class Job:
    title: str
    target: float | None = None
    alone: list[float] = field(default_factory=list)
    traced: list[float] = field(default_factory=list)
    allocations: list[float] = field(default_factory=list)

    def time_alone(self, jvm: Child, repeats: int) -> None:
        self.alone.append(min(jvm.time_job("") for _ in range(repeats)))

    def time_traced(self, rig: Rig, jvm: Child, repeats: int) -> None:
        tracer = rig.tracer(jvm)
        self.traced.append(min(jvm.time_job("") for _ in range(repeats)))
        report = tracer.report()
        tracer.interrupt()
        if report["lost_events"] or report["sample_bytes"] or report["level"] != "detail":
            raise Failure(f"nmt-bpf did not see every call of {self.title}")
        self.allocations.append(sum(site["total_count"] for site in report["sites"]) / repeats)

    def row(self) -> list[object]:
        alone, traced = Figure(self.alone), Figure(self.traced)
        ratio = traced / alone
        target = at_most(ratio.median, self.target) if self.target else ""
        return [self.title, Figure(self.allocations), alone * 1000, traced * 1000, ratio, target]


def start(rig: Rig, *arguments: object) -> Child:
    options = ["-Xms512m", "-Xmx512m", "-cp", str(rig.settings.build / "tests/programs/jvm")]
    jvm = Child([JAVA, *options, *map(str, arguments)])
    rig.callback(jvm.close_input)
    jvm.expect(jvm.output, "ready")
    return jvm


def start_javac(rig: Rig) -> Child:
    return start(rig, "Compile", rig.directory(), rig.scaled(CLASSES))


def time_cold(rig: Rig) -> Job:
    job = Job("javac, first run in a new JVM")
    for _ in range(rig.settings.rounds):
        job.time_alone(jvm := start_javac(rig), 1)
        jvm.close_input()
        job.time_traced(rig, jvm := start_javac(rig), 1)
        jvm.close_input()
    return job


def time_warm(rig: Rig, job: Job, jvm: Child) -> Job:
    for _ in range(WARM_UP):
        jvm.time_job("")
    # The order alternates, since a JVM goes on getting faster for a long time.
    for number in range(rig.settings.rounds):
        if number % 2:
            job.time_alone(jvm, REPEATS)
        job.time_traced(rig, jvm, REPEATS)
        if not number % 2:
            job.time_alone(jvm, REPEATS)
    jvm.close_input()
    return job


def run(rig: Rig) -> Iterator[Table]:
    service = Job("HTTP server and client, warm", target=1.03)
    jobs = [
        time_cold(rig),
        time_warm(rig, Job("javac, warm"), start_javac(rig)),
        time_warm(rig, service, start(rig, "Service", rig.scaled(REQUESTS))),
    ]
    yield Table(
        ["one run", "allocations", "ms, no tracer", "ms, traced", "ratio", "target"],
        [job.row() for job in jobs],
    )
