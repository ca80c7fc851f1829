"""Maps and reports of very large processes, beside the time that the kernel takes to hand over
what they are made from."""

import subprocess
import time
from pathlib import Path
from typing import Iterator

from child import Failure
from figures import Figure, Table, at_most, interleave
from rig import Rig

TITLE = "Large processes"

MAX_ROUNDS = 3


def read_smaps(pid: int) -> float:
    start = time.perf_counter()
    Path(f"/proc/{pid}/smaps").read_bytes()
    return time.perf_counter() - start


def read_heap(pid: int) -> float:
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    heap = [line.split()[0].split("-") for line in lines if line.endswith("[heap]")]
    buffer = bytearray(1 << 20)
    start = time.perf_counter()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for address in range(int(heap[0][0], 16), int(heap[-1][1], 16), len(buffer)):
            memory.seek(address)
            memory.readinto(buffer)
    return time.perf_counter() - start


def map_row(rig: Rig) -> list[object]:
    count = rig.scaled(60_000)
    pid = rig.c_workload(f"mappings {count}").pid

    def print_map() -> float:
        start = time.perf_counter()
        result = subprocess.run([rig.nmt_bpf, "map", "-p", str(pid)], capture_output=True)
        seconds = time.perf_counter() - start
        if result.returncode or result.stdout.count(b"\n") < count:
            raise Failure(f"the map is not whole. {result.stderr.decode()}")
        return seconds

    rounds = min(rig.settings.rounds, MAX_ROUNDS)
    times = interleave(rounds, {"map": print_map, "smaps": lambda: read_smaps(pid)})
    ours, baseline = times["map"], times["smaps"]
    title = f"map of {count:,} mappings"
    return [title, ours, at_most(ours.median, 2), "read smaps", baseline, ours / baseline, ""]


def report_row(rig: Rig, traced: bool) -> list[object]:
    """Only a tracer's first report is timed, as a later one may reuse a costly reading."""
    count = rig.scaled(10_000_000)
    workload = rig.c_workload(f"heap {0 if traced else count}")
    tracer = rig.tracer(workload)
    workload.time_job(f"heap {count if traced else 0}")
    baseline = Figure([read_heap(workload.pid)])

    workload.send("churn 1000")
    start = time.perf_counter()
    report = tracer.report()
    ours = Figure([time.perf_counter() - start])
    workload.time_job("pairs 0")
    workload.expect(workload.output, "done")

    lost = tracer.report()["lost_events"]
    live = sum(site["live_count"] for site in report["sites"] if site["kind"] == "malloc")
    if traced and not lost and live < count:
        raise Failure(f"the report has {live} of {count} blocks")
    title = (
        f"report on {report['rss_bytes'] / 2**30:.1f} GB in {count:,} blocks, "
        f"{'all traced' if traced else 'from before the attach'}"
    )
    return [title, ours, at_most(ours.median, 5), "read the heap", baseline, ours / baseline, lost]


def run(rig: Rig) -> Iterator[Table]:
    rows = [map_row(rig)]
    for traced in (True, False):
        with Rig(rig.settings) as own_rig:
            rows.append(report_row(own_rig, traced))
    yield Table(["", "seconds", "target", "baseline", "seconds", "ratio", "events lost"], rows)
