"""The kernel's ways to attach a uprobe, each with programs that do nothing."""

from functools import partial
from typing import Iterator

from cases import LOOP
from figures import Table, interleave
from rig import Rig

TITLE = "Kinds of link"

KINDS = {
    "perf": "perf events",
    "multi": "multi links",
    "session": "a session",
    "skip": "a session that skips the return",
}


def run(rig: Rig) -> Iterator[Table]:
    count = rig.scaled(LOOP.count)
    measures = {}
    for kind in KINDS:
        worker = LOOP.start(rig, {})
        if rig.can_link(worker.process, kind):
            rig.floor(worker.process, kind)
            measures[KINDS[kind]] = partial(worker.cpu_seconds, count)
    times = interleave(3 * rig.settings.rounds, measures)
    yield Table(
        ["the floor, through", "ns a pair", "÷ perf events"],
        [[name, time * (1e9 / count), time / times[KINDS["perf"]]] for name, time in times.items()],
    )
