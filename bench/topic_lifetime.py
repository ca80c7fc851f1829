"""How long the tracer takes to start and to end, and what it uses while nothing happens."""

import time
from typing import Callable, Iterator

from child import Child
from figures import Figure, Table, at_most
from rig import PYTHON_WORKLOAD, Rig, Workload

TITLE = "Start, exit and idling, on python3"

MAX_ROUNDS = 5
INTERVAL_SECONDS = 5  # the default
IDLE_INTERVALS = 3
TARGETS = {
    "command to tracing, s": 0.5,
    "Ctrl-C to exit, s": 1.0,
    "idle, % of a core": 0.5,
    "idle RSS, MB": 50.0,
}

Attach = Callable[[Workload], Child]


def start_and_exit(attach: Attach, workload: Workload) -> tuple[float, float]:
    tool = attach(workload)
    start = time.perf_counter() - tool.started
    workload.time_job("5")
    return start, tool.interrupt()


def idle(rig: Rig, attachers: list[Attach]) -> list[tuple[float, float]]:
    tools = []
    for attach in attachers:
        workload = rig.workload(PYTHON_WORKLOAD, "1")
        tools.append(attach(workload))
        workload.time_job("5")
    # The first report reads symbols. Those that follow are part of idling.
    time.sleep(INTERVAL_SECONDS + 1)
    before = [tool.cpu_seconds() for tool in tools]
    seconds = INTERVAL_SECONDS * rig.scaled(IDLE_INTERVALS)
    time.sleep(seconds)
    return [
        ((tool.cpu_seconds() - cpu) / seconds * 100, tool.rss_bytes() / 2**20)
        for tool, cpu in zip(tools, before)
    ]


def run(rig: Rig) -> Iterator[Table]:
    attachers: list[Attach] = [
        lambda workload: rig.tracer(workload, interval=str(INTERVAL_SECONDS)),
        rig.bpftrace,
    ]
    workload = rig.workload(PYTHON_WORKLOAD, "1")
    rounds = [
        [start_and_exit(attach, workload) for attach in attachers]
        for _ in range(min(rig.settings.rounds, MAX_ROUNDS))
    ]
    ours, theirs = (
        [Figure(values) for values in zip(*times)] + [Figure([value]) for value in idling]
        for times, idling in zip(zip(*rounds), idle(rig, attachers))
    )
    yield Table(
        ["", "nmt-bpf", "target", "bpftrace", "ratio"],
        [
            [label, our, at_most(our.median, target), their, our / their]
            for (label, target), our, their in zip(TARGETS.items(), ours, theirs)
        ],
    )
