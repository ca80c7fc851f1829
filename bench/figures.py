"""Repeated measurements, their noise, and the tables that show them."""

import statistics
from dataclasses import dataclass
from typing import Callable, Iterable, Mapping, Sequence


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Figure:
    """One value from each round. Arithmetic pairs the rounds, so that drift cancels."""

    def __init__(self, values: Iterable[float]) -> None:
        self.values = list(values)
        self.median = statistics.median(self.values)

    def __truediv__(self, other: "Figure") -> "Figure":
        return Figure(a / b for a, b in zip(self.values, other.values, strict=True))

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure(a - b for a, b in zip(self.values, other.values, strict=True))

    def __mul__(self, factor: float) -> "Figure":
        return Figure(value * factor for value in self.values)

    def __str__(self) -> str:
        """The median, and half the interquartile range."""
        if len(set(self.values)) == 1 or self.median == 0:
            return rounded(self.median)
        low, _, high = statistics.quantiles(self.values, method="inclusive")
        return f"{rounded(self.median)} ±{(high - low) / 2 / abs(self.median):.0%}"

    def signed(self) -> str:
        """The same for a difference, with the spread in its own unit."""
        low, _, high = statistics.quantiles(self.values * 2, method="inclusive")
        return f"{self.median:+.1f} ±{(high - low) / 2:.1f}"


def interleave(rounds: int, measures: Mapping[str, Callable[[], float]]) -> dict[str, Figure]:
    """Takes each measure once a round. Each round starts one measure further on."""
    names = list(measures)
    values: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            values[name].append(measures[name]())
    return {name: Figure(values[name]) for name in names}


def at_most(value: float, limit: float) -> str:
    return f"≤ {limit:g}: {'met' if value <= limit else '**missed**'}"


def at_least(value: float, limit: float) -> str:
    return f"≥ {limit:g}: {'met' if value >= limit else '**missed**'}"


@dataclass
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
