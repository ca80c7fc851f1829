"""Cgroups that a test makes for the processes that it starts."""

import os
from pathlib import Path
from typing import Any

from .case import TestCase
from .environment import IN_GUEST, program, wait_until
from .target import Target

MOUNT = Path("/sys/fs/cgroup")


def _own_group() -> tuple[Path, str]:
    """The tree with the memory controller, and our path in it."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    return (MOUNT / "memory", paths["memory"]) if "memory" in paths else (MOUNT, paths[""])


def _try_to_remove(directory: Path) -> bool:
    try:
        directory.rmdir()
    except OSError:
        pass
    return not directory.exists()


class Cgroup:
    """Lies below the test's own group, so that whatever limits the test limits it too."""

    def __init__(self, case: TestCase, name: str = "", parent: "Cgroup | None" = None) -> None:
        tree, own = _own_group()
        if IN_GUEST and not parent:
            (tree / "cgroup.subtree_control").write_text("+memory")
        self.case = case
        self.path = os.path.join(parent.path if parent else own, name or f"nmt-{os.getpid()}")
        self.directory = tree / self.path.lstrip("/")
        self.directory.mkdir()
        case.addCleanup(self.remove)

    def child(self, name: str) -> "Cgroup":
        return Cgroup(self.case, name, self)

    def remove(self) -> None:
        wait_until(lambda: _try_to_remove(self.directory), f"{self.directory} was empty")

    def command(self, *argv: object) -> list[object]:
        """Runs a command in the group from its first instruction."""
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.directory, *argv]

    def start(self, name: str | Path, *arguments: object, **options: Any) -> Target:
        return Target(self.case.spawn(*self.command(program(name), *arguments), **options))

    def adopt(self, pid: int) -> None:
        (self.directory / "cgroup.procs").write_text(str(pid))

    def limit(self, size: int) -> None:
        for name in "memory.max", "memory.limit_in_bytes":
            if (self.directory / name).exists():
                (self.directory / name).write_text(str(size))
                return
        self.case.skipTest("the memory controller is not delegated to this test's cgroup")
