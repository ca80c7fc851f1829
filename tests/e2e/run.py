#!/usr/bin/python3
"""Runs the end-to-end tests, on this machine or in QEMU guests."""

import argparse
import os
import re
import signal
import subprocess
import sys
import textwrap
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from support.case import has_mark
from support.environment import BUILD, IN_GUEST, ROOT
from support.pool import run_tests

KERNELS = ["6.1", "6.12"]
ARM64_KERNELS = ["arm64-6.1", "arm64-6.12-16k"]
VERDICTS = ["passed", "failed", "skipped"]
SUMMARY = re.compile(r"(\d+) passed, (\d+) failed, (\d+) skipped")


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from flatten(item)
        else:
            yield item


def select(names: list[str], marked_only: bool) -> list[unittest.TestCase]:
    """A class that one module imports from another is found twice, and runs once."""
    suite = unittest.TestLoader().discover(str(Path(__file__).parent))
    tests = {test.id(): test for test in flatten(suite)}
    if unknown := [part for part in names if not any(part in name for name in tests)]:
        sys.exit(f"no test's name contains {' or '.join(unknown)}")
    return [
        test
        for name, test in tests.items()
        if not names or any(part in name for part in names)
        if IN_GUEST or not has_mark(test, "needs_guest")
        if not marked_only or has_mark(test, "on_guests")
    ]


def run_here(tests: list[unittest.TestCase], jobs: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    for outcome in run_tests(tests, jobs):
        counts[outcome.verdict] += 1
        label = "FAILED" if outcome.verdict == "failed" else outcome.verdict
        print(f"{label:8}{outcome.seconds:5.1f}s  {outcome.name}")
        print(
            textwrap.indent(outcome.detail.rstrip() + "\n", " " * 8) * bool(outcome.detail), end=""
        )
        sys.stdout.flush()
    return counts


def run_in_guest(kernel: str, arguments: list[str]) -> Counter[str]:
    command = [str(ROOT / "tests/guest/run.py"), kernel, "env", f"NMT_BUILD={BUILD}"]
    command += [sys.executable, str(Path(__file__).resolve()), *arguments]
    counts = None
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as guest:
        assert guest.stdout
        for line in guest.stdout:
            if match := SUMMARY.fullmatch(line.strip()):
                counts = Counter(dict(zip(VERDICTS, map(int, match.groups()))))
            else:
                print(f"[{kernel}] {line}", end="", flush=True)
    if counts is None or (guest.returncode != 0 and counts["passed"] and not counts["failed"]):
        print(f"[{kernel}] FAILED: the guest ended with status {guest.returncode}")
        return (counts or Counter()) + Counter(failed=1)
    return counts


def share_among_guests(names: list[str], jobs: int) -> Counter[str]:
    """Each marked test runs on one of the kernels, and the guests run side by side."""

    def run_share(share: int) -> Counter[str]:
        options = ["--marked", f"--share={share}", f"--jobs={1 if jobs < 4 else 2}"]
        return run_in_guest(KERNELS[share], options + names)

    with ThreadPoolExecutor() as pool:
        return sum(pool.map(run_share, range(len(KERNELS))), Counter())


def host_can_trace() -> bool:
    """Asks bpftool: a fault in nmt-bpf must not pass for a limit of the host."""
    if os.geteuid() != 0 or not Path("/sys/kernel/btf/vmlinux").exists():
        return False
    probe = subprocess.run(["/usr/sbin/bpftool", "feature", "probe"], capture_output=True)
    return b"program_type kprobe is available" in probe.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run the tests whose names contain one of these")
    parser.add_argument("--on", choices=["host", *KERNELS, "all", *ARM64_KERNELS], default="host")
    parser.add_argument("--marked", action="store_true", help="only those marked for guests")
    parser.add_argument("--share", type=int, choices=range(len(KERNELS)), help=argparse.SUPPRESS)
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    counts: Counter[str] = Counter()
    if options.on == "host":
        tests = select(options.names, options.marked)
        if options.share is not None:
            tests = tests[options.share :: len(KERNELS)]
        counts += run_here(tests, options.jobs)
    elif options.on in ARM64_KERNELS:
        counts += run_in_guest(options.on, ["--jobs=1", *options.names])
    elif options.on != "all":
        counts += run_in_guest(options.on, options.names or ["--marked"])
    elif host_can_trace():
        counts += run_here(select(options.names, options.marked), options.jobs)
        counts += share_among_guests(options.names, options.jobs)
    else:
        print(f"This user cannot load BPF here, so every test runs in the {KERNELS[-1]} guest.")
        counts += run_in_guest(KERNELS[0], ["--marked", *options.names])
        counts += run_in_guest(KERNELS[-1], options.names)

    print(", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS))
    return 0 if counts.total() and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
