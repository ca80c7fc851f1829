"""A JSON report: the parsed dictionaries, with ways to find things in them."""

import json
from typing import Any, Sequence, TypeVar

T = TypeVar("T")


class Site(dict[str, Any]):
    @property
    def functions(self) -> list[str]:
        """Innermost first; "?" for a frame without a name."""
        return [frame["function"] or "?" for frame in self["stack"]]

    @property
    def live(self) -> tuple[int, int]:
        return self["live_bytes"], self["live_count"]

    @property
    def total(self) -> tuple[int, int]:
        return self["total_bytes"], self["total_count"]

    def __repr__(self) -> str:
        stack = " < ".join(self.functions[:8]) + ("" if self["stack_complete"] else " (cut)")
        return f"{self['kind']} live {self.live} total {self.total}: {stack}"


def _only(matches: Sequence[T], what: str, among: Sequence[object]) -> T:
    if len(matches) != 1:
        listing = "\n".join(f"  {item!r}" for item in (matches or among)[:20])
        raise AssertionError(f"expected one {what}, found {len(matches)} among:\n{listing}")
    return matches[0]


class Process(dict[str, Any]):
    def sites(self, function: str | None = None, kind: str | None = "malloc") -> list[Site]:
        """The sites with `function` anywhere in their stack. None matches any function or kind."""
        return [
            site
            for site in map(Site, self["sites"])
            if kind in (None, site["kind"]) and (function is None or function in site.functions)
        ]

    def site(self, function: str, kind: str | None = "malloc") -> Site:
        what = f"{kind} site in {function}"
        return _only(self.sites(function, kind), what, self.sites(kind=None))

    def site_of_size(self, live_bytes: int, kind: str | None = "malloc") -> Site:
        matches = [site for site in self.sites(kind=kind) if site["live_bytes"] == live_bytes]
        return _only(matches, f"{kind} site of {live_bytes} live bytes", self.sites(kind=None))

    def live(self, function: str | None = None, kind: str | None = "malloc") -> tuple[int, int]:
        """Bytes and count, summed over `sites(function, kind)`."""
        sites = self.sites(function, kind)
        return sum(site.live[0] for site in sites), sum(site.live[1] for site in sites)

    def total(self, function: str | None = None, kind: str | None = "malloc") -> tuple[int, int]:
        sites = self.sites(function, kind)
        return sum(site.total[0] for site in sites), sum(site.total[1] for site in sites)

    def category(self, name: str) -> dict[str, Any]:
        categories: list[dict[str, Any]] = self["categories"]
        matches = [category for category in categories if category["name"] == name]
        return _only(matches, f"category {name}", categories)

    def __repr__(self) -> str:
        return f"pid {self['pid']} {self['name']!r} with {len(self['sites'])} sites"


class Report(dict[str, Any]):
    def __init__(self, text: str) -> None:
        super().__init__(json.loads(text))

    @property
    def processes(self) -> list[Process]:
        return [Process(process) for process in self["processes"]]

    def process(self, pid: int | None = None) -> Process:
        """The only process, or the only one with this pid. One that runs is preferred to those
        that have exited or called exec."""
        matches = [process for process in self.processes if pid in (None, process["pid"])]
        running = [process for process in matches if not process.get("exited")]
        return _only(running or matches, f"process with pid {pid or 'any'}", self.processes)
