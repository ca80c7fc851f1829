"""The truth about a process, from /proc."""

import os
from pathlib import Path
from typing import NamedTuple

PAGE = os.sysconf("SC_PAGE_SIZE")


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    path: str


def mappings(pid: int) -> list[Mapping]:
    result = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, permissions, offset, _, _, *path = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        result.append(Mapping(start, end, permissions, int(offset, 16), "".join(path)))
    return result


def status(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def kilobytes(pid: int, field: str) -> int:
    return int(status(pid)[field].split()[0])


def children(pid: int) -> list[int]:
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if status(int(entry.name))["PPid"] == str(pid):
                found.append(int(entry.name))
        except (FileNotFoundError, ProcessLookupError):
            pass
    return found


def breakpoints(pid: int) -> list[int]:
    """The addresses at which the C library's code in memory differs from its file."""
    (code,) = [m for m in mappings(pid) if "x" in m.permissions and "/libc.so" in m.path]
    with open(f"/proc/{pid}/mem", "rb") as memory, open(code.path, "rb") as file:
        memory.seek(code.start)
        file.seek(code.offset)
        found = []
        for page in range(code.start, code.end, 4096):
            actual, original = memory.read(4096), file.read(4096)
            if actual != original:
                found += [page + i for i in range(4096) if actual[i] != original[i]]
    return found
