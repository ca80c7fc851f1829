"""The ledger alone, fed made-up events on one core."""

import json
from typing import Iterator

from child import Child
from figures import Figure, Table, at_least, at_most
from rig import Rig

TITLE = "The ledger"

MAX_ROUNDS = 3
PHASES = {"fill": "growing", "churn": "steady", "drain": "shrinking"}


def replay(rig: Rig, table: str, blocks: int) -> dict[str, float]:
    child = Child([rig.program("replay"), table, str(blocks)])
    rig.callback(child.close_input)
    figures: dict[str, float] = json.loads(child.expect(child.output, "{"))
    return figures


def rows_for(rig: Rig, blocks: int) -> Iterator[list[object]]:
    rounds = [
        (replay(rig, "ledger", blocks), replay(rig, "glib", blocks))
        for _ in range(min(rig.settings.rounds, MAX_ROUNDS))
    ]

    def both(key: str) -> tuple[Figure, Figure]:
        return Figure(ours[key] for ours, _ in rounds), Figure(glib[key] for _, glib in rounds)

    for key, phase in PHASES.items():
        ours, glib = (figure * 1e-6 for figure in both(key))
        label = f"million events a second, {phase}"
        yield [f"{blocks:,}", label, ours, at_least(ours.median, 10), glib, ours / glib]
    ours, glib = both("bytes_per_block")
    yield [f"{blocks:,}", "bytes of RSS a block", ours, at_most(ours.median, 48), glib, ours / glib]


def run(rig: Rig) -> Iterator[Table]:
    yield Table(
        ["live blocks", "", "ledger", "target", "GHashTable", "ratio"],
        [row for blocks in (10**6, 10**7) for row in rows_for(rig, rig.scaled(blocks))],
    )
