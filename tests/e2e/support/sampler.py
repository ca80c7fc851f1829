"""What --inject has done to a process, as /proc shows it."""

import platform
import unittest
from typing import TypeVar

from . import proc

T = TypeVar("T", bound=type)
NAME = "/memfd:nmt-bpf-sampler (deleted)"


def needs_inject(case: T) -> T:
    return unittest.skipUnless(platform.machine() == "x86_64", "--inject needs x86-64")(case)


def copies(pid: int) -> list[proc.Mapping]:
    return [mapping for mapping in proc.mappings(pid) if mapping.path == NAME]


def _contents(pid: int, writable: bool) -> dict[int, bytes]:
    """The data that was mapped from files, by address."""
    found = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for mapping in proc.mappings(pid):
            if mapping.path.startswith("/") and mapping.permissions in ("r--p", "rw-p"):
                if writable or mapping.permissions == "r--p":
                    memory.seek(mapping.start)
                    found[mapping.start] = memory.read(mapping.end - mapping.start)
    return found


def constants(pid: int) -> dict[int, bytes]:
    """Its read-only data, which holds its symbol tables and, under RELRO, its GOTs."""
    return _contents(pid, writable=False)


def pointers(pid: int) -> int:
    """How many words in the data of its program and libraries point into the sampler."""
    (code,) = copies(pid)
    return sum(
        code.start <= word < code.end
        for data in _contents(pid, writable=True).values()
        for word in memoryview(data).cast("Q")
    )
