"""What it costs to watch many processes, and to outlast many short-lived ones.

The scope is a cgroup that holds only the benchmark's own processes. `--cgroup PATH --suspects 3`
is the watcher of `--all`, with its pids from cgroup.procs in place of /proc."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator

from child import Failure
from figures import Table, at_most, rounded
from rig import Rig, Tracer, Workload

TITLE = "Many processes"

COUNTS = 250, 1000, 4000
WARM_UP_SECONDS = 3
SECONDS = 20  # a whole number of scans and of reports at each count
BRIEF_PROCESSES = 10000
BRIEF_PARTS = 5
HUNT = "--suspects", "3"


def remove_group(group: Path) -> None:
    for _ in range(600):
        with suppress(OSError):
            return group.rmdir()
        time.sleep(0.1)
    raise Failure(f"{group} still holds processes")


def start_fleet(rig: Rig, name: str) -> tuple[Workload, Path]:
    """In a new group below our own."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = {line.split(":")[1]: line.split(":", 2)[2] for line in lines}
    own = f"memory{paths['memory']}" if "memory" in paths else paths[""]
    group = Path(f"/sys/fs/cgroup/{own}/nmt-bench-{os.getpid()}-{name}")
    group.mkdir()
    rig.callback(remove_group, group)
    fleet = rig.workload([rig.program("fleet")], "idle 0")
    (group / "cgroup.procs").write_text(str(fleet.pid))
    return fleet, group


def watch(rig: Rig, group: Path, *options: str) -> Tracer:
    tracer = Tracer([rig.nmt_bpf, "--cgroup", group, *options])
    rig.callback(tracer.interrupt)
    tracer.expect(tracer.errors, "Tracing ")
    return tracer


def watching(rig: Rig) -> Table:
    """The watchers run side by side, each with the default report every five seconds."""
    counts = [rig.scaled(count) for count in COUNTS]
    tracers = []
    for index, count in enumerate(counts):
        fleet, group = start_fleet(rig, f"idle{index}")
        fleet.time_job(f"idle {count - 1}")
        tracers.append(watch(rig, group, *HUNT))
    time.sleep(WARM_UP_SECONDS)
    before = [tracer.cpu_seconds() for tracer in tracers]
    time.sleep(SECONDS)
    percents = [(t.cpu_seconds() - cpu) / SECONDS * 100 for t, cpu in zip(tracers, before)]
    rows = []
    for count, tracer, percent in zip(counts, tracers, percents):
        if f" {count:,} process" not in tracer.expect(tracer.output, "cgroup "):
            raise Failure(f"the tracer did not see {count} processes")
        megabytes = tracer.rss_bytes() / 2**20
        targets = [at_most(percent, 1), at_most(megabytes, 100)] if count == 1000 else ["", ""]
        growth = f"{rounded(count / counts[0])}× the processes, {rounded(percent / percents[0])}×"
        rows.append(
            [f"{count:,}", rounded(percent), targets[0], rounded(megabytes), targets[1], growth]
        )
    return Table(["watched", "% of a core", "target", "RSS, MB", "target", "CPU's growth"], rows)


def report_of(tracer: Tracer) -> Any:
    tracer.signal(signal.SIGUSR1)
    return json.loads(tracer.expect(tracer.output, "{"))


def at_rest(tracer: Tracer) -> str:
    """Once it has let go of all but the parent, and closed their probes."""
    while len(report_of(tracer)["scope"]["watched"]) > 1:
        time.sleep(0.2)
    counts = [-2, -1]
    while counts[-1] != counts[-2]:
        time.sleep(0.3)
        counts.append(len(os.listdir(f"/proc/{tracer.pid}/fd")))
    return f"{rounded(tracer.rss_bytes() / 2**20)} MB, {counts[-1]}"


def outlasting(rig: Rig) -> Table:
    fleet, group = start_fleet(rig, "brief")
    quiet = "--format", "json", "--interval", "2h"
    tracers = [watch(rig, group, *quiet, *HUNT), watch(rig, group, *quiet)]
    part = rig.scaled(BRIEF_PROCESSES // BRIEF_PARTS)
    rows = []
    for done in range(BRIEF_PARTS + 1):
        fleet.time_job(f"brief {part if done else 0}")
        rows.append([f"{done * part:,}", *map(at_rest, tracers)])
    if not any(process["sites"] for process in report_of(tracers[1])["processes"][1:]):
        raise Failure("no short-lived process was traced")
    return Table(
        ["short-lived processes so far", "watching: RSS, descriptors", "tracing each at detail"],
        rows,
    )


def run(rig: Rig) -> Iterator[Table]:
    for measure in watching, outlasting:
        with Rig(rig.settings) as own:
            yield measure(own)
