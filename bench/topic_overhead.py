"""The slowdown that a report states, beside the one that a clock shows."""

import time
from typing import Iterator

from cases import CASES, Case, Worker, start_c
from figures import Figure, Table
from rig import Rig

TITLE = "The estimate of the overhead"

MAX_ROUNDS = 3
SECONDS = 1.0
NOISE_PERCENT = 5
CEILING = 400  # a report says only "at least" from here on
LIGHT_CASES = [
    Case("a pair every 20 µs", start_c("sparse"), 1_000),
    Case("page faults, level minimal", start_c("faults"), 8_192),
]


def cpu_per_job(worker: Worker, count: int, seconds: float) -> float:
    end = time.monotonic() + seconds
    times = [worker.cpu_seconds(count)]
    while time.monotonic() < end:
        times.append(worker.cpu_seconds(count))
    return sum(times) / len(times)


def one_round(rig: Rig, case: Case, worker: Worker) -> tuple[float, float]:
    """Returns the measured and the stated percentage. The report's figure is of the time on the
    clock, so both are taken over the same time, idle moments included."""
    count = rig.scaled(case.count)
    before = cpu_per_job(worker, count, SECONDS / 2)
    tracer = rig.tracer(worker.process, level="minimal" if "minimal" in case.title else "detail")
    began, cpu_began = time.monotonic(), worker.process.cpu_seconds()
    traced = cpu_per_job(worker, count, SECONDS)
    elapsed, cpu = time.monotonic() - began, worker.process.cpu_seconds() - cpu_began
    stated = tracer.report()["overhead_percent"]
    tracer.interrupt()
    untraced = (before + cpu_per_job(worker, count, SECONDS / 2)) / 2
    cost = cpu * (1 - untraced / traced)
    return 100 * cost / (max(elapsed, cpu) - cost), stated


def row(rig: Rig, case: Case) -> list[object]:
    worker = case.start(rig, {})
    rounds = [one_round(rig, case, worker) for _ in range(min(rig.settings.rounds, MAX_ROUNDS))]
    measured, stated = (Figure(values) for values in zip(*rounds))
    ratio = (stated / measured).median
    if stated.median >= CEILING:
        verdict = "met" if ratio <= 1.5 else "**missed**"
        return [case.title, measured, f"at least {CEILING}", "", f"a bound: {verdict}"]
    if max(abs(measured.median), stated.median) < NOISE_PERCENT:
        return [case.title, measured.signed(), stated, "", "both are under the noise"]
    verdict = "met" if 1 / 1.5 <= ratio <= 1.5 else "**missed**"
    return [case.title, measured, stated, stated / measured, f"within 1.5: {verdict}"]


def run(rig: Rig) -> Iterator[Table]:
    rows = []
    for case in LIGHT_CASES + CASES:
        with Rig(rig.settings) as own_rig:
            rows.append(row(own_rig, case))
    yield Table(["slowdown, %", "measured", "stated", "ratio", "target"], rows)
