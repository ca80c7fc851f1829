"""What each way of tracing malloc costs a process, beside the floor and other tools.

Hooks in the kernel cost every process a little, so a tool is attached only for its own turn, and
is compared with the same process just before and just after."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Callable, Iterator

from cases import CASES, LOOP, Case, Worker
from child import Child, Failure
from figures import Figure, Table, at_least, at_most, interleave
from rig import Rig, Tracer, Workload, library

TITLE = "Tracing malloc"

MAX_ROUNDS = 5
LIGHT_LOOP_FACTOR = 100
LIGHT_JOBS, HEAVY_JOBS = 5, 3
EXACT, INJECT, NOTHING = "nmt-bpf", "nmt-bpf --inject", "nothing (the noise)"
FLOOR, WHOLE_FLOOR = "floor", "floor, with calloc and realloc"


@dataclass(frozen=True)
class Tool:
    attach: Callable[[Workload], Child | None]
    is_light: bool = False


@dataclass
class Result:
    """Times are CPU seconds for each unit of a job's count."""

    times: dict[str, list[float]] = field(default_factory=dict)
    baselines: dict[str, list[float]] = field(default_factory=dict)
    reports: list[dict[str, Any]] = field(default_factory=list)

    def add(self, name: str, time: float, baseline: float) -> None:
        self.times.setdefault(name, []).append(time)
        self.baselines.setdefault(name, []).append(baseline)

    def time(self, name: str) -> Figure:
        return Figure(self.times[name])

    def slowdown(self, name: str) -> Figure:
        return self.time(name) / Figure(self.baselines[name])

    def added(self, name: str) -> Figure:
        return self.time(name) - Figure(self.baselines[name])

    def allocations(self) -> float:
        """In one job."""
        counts = (sum(site["total_count"] for site in report["sites"]) for report in self.reports)
        return Figure(counts).median / HEAVY_JOBS

    def whole_stacks(self) -> float:
        sites = [s for report in self.reports for s in report["sites"] if s["kind"] == "malloc"]
        whole: int = sum(site["total_count"] for site in sites if site["stack_complete"])
        return whole / max(1, sum(int(site["total_count"]) for site in sites))


def attached_tools(rig: Rig) -> dict[str, Tool]:
    links = rig.link_kind()
    return {
        NOTHING: Tool(lambda _: None, is_light=True),
        INJECT: Tool(lambda workload: rig.tracer(workload, "--inject"), is_light=True),
        "nmt-bpf --level minimal": Tool(partial(rig.tracer, level="minimal"), is_light=True),
        "nmt-bpf --sample 512k": Tool(lambda workload: rig.tracer(workload, "--sample", "512k")),
        FLOOR: Tool(lambda workload: rig.floor(workload, links)),
        WHOLE_FLOOR: Tool(lambda workload: rig.floor(workload, links, "calloc", "realloc")),
        EXACT: Tool(rig.tracer),
        "bpftrace": Tool(rig.bpftrace),
    }


def preloaded_tools(rig: Rig) -> dict[str, dict[str, str]]:
    jemalloc = {"LD_PRELOAD": str(library("libjemalloc.so.2"))}
    return {
        "untraced": {},
        "jemalloc": jemalloc,
        "jemalloc, prof:true": {**jemalloc, "MALLOC_CONF": "prof:true"},
        "heaptrack": {
            "LD_PRELOAD": "/usr/lib/heaptrack/libheaptrack_preload.so",
            "DUMP_HEAPTRACK_OUTPUT": str(rig.directory() / "heaptrack"),
        },
    }


def best_time(rig: Rig, case: Case, worker: Worker, is_light: bool) -> float:
    """The first job under a tool is slower, and whatever else runs can only slow a job."""
    count = rig.scaled(case.count * (LIGHT_LOOP_FACTOR if is_light and case.is_loop else 1))
    return (
        min(worker.cpu_seconds(count) for _ in range(LIGHT_JOBS if is_light else HEAVY_JOBS))
        / count
    )


def measure_attached(rig: Rig, case: Case, tools: dict[str, Tool], result: Result) -> None:
    worker = case.start(rig, {})
    after = best_time(rig, case, worker, is_light=True)
    for _ in range(min(rig.settings.rounds, MAX_ROUNDS)):
        for name, tool in tools.items():
            before, child = after, tool.attach(worker.process)
            time = best_time(rig, case, worker, tool.is_light)
            if isinstance(child, Tracer) and name in (EXACT, INJECT):
                report = child.report()
                # A real program may allocate too little for one sample.
                is_due = name == EXACT or case.is_loop
                if is_due and not any(site["kind"] == "malloc" for site in report["sites"]):
                    raise Failure(f"{name} saw no allocation in {case.title}")
                result.reports += [report] if name == EXACT else []
            if child:
                child.interrupt()
            after = best_time(rig, case, worker, is_light=True)
            result.add(name, time, (before + after) / 2)
            if case.is_loop and not tool.is_light and time < 10 * after:
                raise Failure(f"the probes of {name} do not fire")


def measure_preloaded(rig: Rig, case: Case, result: Result) -> None:
    measures = {
        name: partial(best_time, rig, case, case.start(rig, env), name != "heaptrack")
        for name, env in preloaded_tools(rig).items()
    }
    times = interleave(min(rig.settings.rounds, MAX_ROUNDS), measures)
    for name, figure in times.items():
        for time, baseline in zip(figure.values, times["untraced"].values):
            result.add(name, time, baseline)


def slowdowns(rig: Rig, results: dict[Case, Result]) -> Table:
    def untraced(case: Case) -> str:
        time = results[case].time("untraced")
        return f"{time * 1e9} ns" if case.is_loop else f"{time * (rig.scaled(case.count) * 1e3)} ms"

    names = [name for name in next(iter(results.values())).times if name != "untraced"]
    return Table(
        ["× untraced", *(case.title for case in results)],
        [["untraced: a pair, or a job", *map(untraced, results)]]
        + [[name, *(result.slowdown(name) for result in results.values())] for name in names],
    )


def exact_row(case: Case, result: Result) -> list[object]:
    ours = result.time(EXACT)
    ratios = [ours / result.time(name) for name in (FLOOR, WHOLE_FLOOR)]
    gain = result.time("bpftrace") / ours
    return [
        case.title,
        *(f"{ratio}; {at_most(ratio.median, 1.3)}" for ratio in ratios),
        f"{gain}; {at_least(gain.median, 3)}",
        f"{result.whole_stacks():.2%}",
        sum(report["lost_events"] for report in result.reports),
    ]


def inject_row(rig: Rig, case: Case, result: Result, pair_seconds: float) -> list[object]:
    """Where noise hides the clock's answer, a job's calls are counted at the loop's price."""

    def added(name: str) -> Figure:
        if case.is_loop:
            return result.added(name) * 1e9
        return result.added(name) / Figure(result.baselines[name]) * 100

    unit, limit = ("ns a pair", 4) if case.is_loop else ("%", 2)
    target = at_most(added(INJECT).median, limit)
    job_seconds = Figure(result.baselines[INJECT]).median * rig.scaled(case.count)
    counted = 100 * result.allocations() * pair_seconds / job_seconds
    by_count = "" if case.is_loop else f"{counted:+.1f}; {at_most(counted, limit)}"
    by_clock = added(INJECT).signed(), target, added(NOTHING).signed()
    return [f"{case.title}, {unit}", *by_clock, by_count]


def run(rig: Rig) -> Iterator[Table]:
    results = {case: Result() for case in CASES}
    for case, result in results.items():
        with Rig(rig.settings) as own_rig:
            measure_preloaded(own_rig, case, result)
        with Rig(rig.settings) as own_rig:
            measure_attached(own_rig, case, attached_tools(own_rig), result)
    pair_seconds = results[LOOP].added(INJECT).median
    yield slowdowns(rig, results)
    yield Table(
        ["exact tracing", "÷ floor", f"÷ {WHOLE_FLOOR}", "bpftrace ÷ it"]
        + ["whole stacks", "events lost"],
        [exact_row(case, result) for case, result in results.items()],
    )
    yield Table(
        ["--inject", "added", "target", "added by nothing", "by its count of calls"],
        [inject_row(rig, case, result, pair_seconds) for case, result in results.items()],
    )
