"""A report's figures, against the kernel's."""

from pathlib import Path
from typing import Any

from . import proc
from .case import TestCase
from .report import Process, Report

MB = 1 << 20


def rss(pid: int) -> int:
    """Not from smaps_rollup: on Linux 6.1 that can come out a whole mapping short."""
    lines = Path(f"/proc/{pid}/smaps").read_text(errors="replace").splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Rss:"))


def figure(process: Process, category: str, name: str = "resident_bytes") -> int:
    """0 for a category that is not listed."""
    return sum(each[name] for each in process["categories"] if each["name"] == category)


def total(process: Process, name: str) -> int:
    return sum(category[name] for category in process["categories"])


def entry_at(process: Process, address: int) -> dict[str, Any]:
    entries: list[dict[str, Any]] = process["map"]
    (entry,) = [e for e in entries if int(e["start"], 16) <= address < int(e["end"], 16)]
    return entry


class MemoryCase(TestCase):
    def map(self, pid: int) -> Process:
        result = self.nmt_bpf("map", "-p", pid, "--format", "json")
        self.assertEqual(result.returncode, 0, result.stderr)
        return Report(result.stdout).process()

    def assert_near(self, actual: float, expected: float, percent: float) -> None:
        self.assertAlmostEqual(actual, expected, delta=expected * percent / 100)

    def assert_note(self, process: Process, words: str) -> None:
        self.assertIn(words, " ".join(process["notes"]))

    def assert_adds_up(self, process: Process) -> None:
        """For a process that is waiting at a checkpoint."""
        mappings = [m for m in proc.mappings(process["pid"]) if m.path != "[vsyscall]"]
        accessible = [m for m in mappings if not m.permissions.startswith("---")]
        self.assertEqual(total(process, "resident_bytes"), rss(process["pid"]))
        self.assertEqual(process["rss_bytes"], rss(process["pid"]))
        self.assertEqual(total(process, "reserved_bytes"), sum(m.end - m.start for m in mappings))
        self.assertEqual(
            total(process, "committed_bytes"), sum(m.end - m.start for m in accessible)
        )
