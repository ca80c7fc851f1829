"""An hour's recording of a made-up process; programs/record.c describes it."""

import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Iterator

from child import Failure
from figures import Table, at_most, interleave, rounded
from rig import Rig

TITLE = "Recordings"

SITES = 10_000
SNAPSHOTS = 720
MB = 1 << 20


def output_of(*command: str | Path) -> bytes:
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


def seconds_for(*command: str | Path) -> float:
    start = time.monotonic()
    output_of(*command)
    return time.monotonic() - start


def run(rig: Rig) -> Iterator[Table]:
    directory = rig.directory()
    recording = directory / "hour.nmt"
    sites = rig.scaled(SITES)
    cpu = float(output_of(rig.program("record"), recording, str(sites), str(SNAPSHOTS)))
    size = recording.stat().st_size / MB
    report: list[str | Path] = [rig.nmt_bpf, "report", recording]
    as_json = len(output_of(*report, "--format", "json")) / MB
    yield Table(
        ["sites", "snapshots", "MB", "target", "one JSON report, MB", "CPU ms a snapshot"],
        [
            [f"{sites:,}", SNAPSHOTS, rounded(size), at_most(size, 20), rounded(as_json)]
            + [rounded(1000 * cpu / SNAPSHOTS)]
        ],
    )

    reports: dict[str, list[str | Path]] = {
        "text": [],
        "text, at the peak": ["--at", "peak"],
        "JSON": ["--format", "json"],
        "pprof": ["-f", directory / "heap.pb.gz"],
        "HTML": ["-f", directory / "heap.html"],
        "HTML, a difference": ["--since", "30m", "-f", directory / "heap.html"],
    }
    measures = {name: partial(seconds_for, *report, *more) for name, more in reports.items()}
    measures["dump"] = partial(seconds_for, "sqlite3", recording, ".dump")
    times = interleave(rig.settings.rounds, measures)
    yield Table(
        ["report", "seconds", "target", "ratio to sqlite3 .dump"],
        [
            [name, times[name], at_most(times[name].median, 2), times[name] / times["dump"]]
            for name in reports
        ],
    )
