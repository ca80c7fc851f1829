"""What tracing every malloc costs a process, beside the floor and other tools."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Iterator, Sequence

from child import Failure
from figures import Figure, Table, at_least, at_most, interleave
from rig import PYTHON_WORKLOAD, Rig, Workload

TITLE = "Tracing every call"

SQLITE_JOB = """CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT, score);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
INSERT INTO t SELECT i, printf('name %d', i * 7919 % 10007), i % 97 FROM n;
CREATE INDEX by_name ON t(name);
UPDATE t SET name = upper(name) || hex(score) WHERE score % 2;
SELECT count(*) FROM (SELECT group_concat(name) FROM t GROUP BY score ORDER BY 1);
DROP TABLE t;
.print done"""


@dataclass
class Case:
    title: str
    command: Sequence[str | Path]
    job: str
    count: int
    per_item: bool = False

    def seconds(self, workload: Workload, count: int) -> float:
        return workload.time_job(self.job.format(count=count))

    def start(self, rig: Rig, *wrapper: str | Path) -> Workload:
        return rig.workload([*wrapper, *self.command], self.job.format(count=1))


@dataclass
class Result:
    times: dict[str, Figure]
    link_kind: str
    report: dict[str, Any]
    jobs: int

    def total(self, only_complete: bool = False) -> int:
        sites = (site for site in self.report["sites"] if site["kind"] == "malloc")
        return sum(s["total_count"] for s in sites if s["stack_complete"] or not only_complete)


def measure(rig: Rig, case: Case) -> Result:
    """Each tool watches a process of its own, and the processes take turns."""
    traced = case.start(rig)
    tracer = rig.tracer(traced)
    link_kind = tracer.link_kind()
    workloads = {"untraced": case.start(rig)}
    for kind in dict.fromkeys(["perf", link_kind]):
        workloads[f"floor, {kind} links"] = workload = case.start(rig)
        rig.floor(workload, kind)
    workloads["nmt-bpf"] = traced
    workloads["bpftrace"] = case.start(rig)
    rig.bpftrace(workloads["bpftrace"])
    workloads["heaptrack"] = case.start(rig, "heaptrack", "-o", rig.directory() / "profile")

    def turn(name: str) -> float:
        if not case.per_item:
            return case.seconds(workloads[name], case.count) * 1e3
        count = case.count * {"untraced": 100, "heaptrack": 5}.get(name, 1)
        return case.seconds(workloads[name], count) / count * 1e9

    measures = {name: partial(turn, name) for name in workloads}
    interleave(1, measures)
    times = interleave(rig.settings.rounds, measures)
    return Result(times, link_kind, tracer.report(), rig.settings.rounds + 1)


def check_probes_fired(case: Case, result: Result) -> None:
    """A probe that never fires would look wonderfully cheap."""
    for name, time in result.times.items():
        if name != "untraced" and time.median < 3 * result.times["untraced"].median:
            raise Failure(f"the loop is as fast under {name} as untraced")
    if not result.report["lost_events"] and result.total() != case.count * result.jobs:
        raise Failure(f"nmt-bpf counted {result.total()} of {case.count * result.jobs} calls")


def times_table(results: dict[str, Result]) -> Table:
    columns = [""]
    for title in results:
        columns += [title, "× untraced"]
    rows = []
    for name in next(iter(results.values())).times:
        row: list[object] = [name]
        for result in results.values():
            row += [result.times[name], result.times[name] / result.times["untraced"]]
        rows.append(row)
    return Table(columns, rows)


def targets_row(title: str, result: Result) -> list[object]:
    ours = result.times["nmt-bpf"]
    over_floor = ours / result.times[f"floor, {result.link_kind} links"]
    gain = result.times["bpftrace"] / ours
    return [
        title.split(",")[0],
        f"{result.total() // result.jobs:,}",
        over_floor,
        at_most(over_floor.median, 1.5),
        gain,
        at_least(gain.median, 3),
        f"{result.total(only_complete=True) / max(1, result.total()):.2%}",
        result.report["lost_events"],
    ]


def run(rig: Rig) -> Iterator[Table]:
    loop = [rig.program("workload")]
    cases = [
        Case("loop, ns a pair", loop, "pairs {count}", rig.scaled(50_000), per_item=True),
        Case("sqlite3, ms", ["sqlite3", "-batch", "-bail"], SQLITE_JOB, rig.scaled(10_000)),
        Case("python3, ms", PYTHON_WORKLOAD, "{count}", rig.scaled(100)),
    ]
    results = {}
    for case in cases:
        with Rig(rig.settings) as own_rig:
            results[case.title] = result = measure(own_rig, case)
        if case.per_item:
            check_probes_fired(case, result)
    yield times_table(results)
    floor = f"nmt-bpf ÷ floor, {result.link_kind} links"
    yield Table(
        ["", "allocations a round", floor, "target", "bpftrace ÷ nmt-bpf", "target"]
        + ["whole stacks", "events lost"],
        [targets_row(title, result) for title, result in results.items()],
    )
