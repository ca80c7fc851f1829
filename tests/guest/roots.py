#!/usr/bin/python3
"""Prints where the tree of Debian's arm64 packages is, after downloading it if need be.

The cross compiler finds its libraries there, and the arm64 guests run in it. No package's scripts
are run, since they would need an emulator.
"""

import compileall
import hashlib
import os
import shutil
from pathlib import Path

from archive import CACHE, Archive, cached

PACKAGE_LIST = Path(__file__).resolve().parents[2] / "deploy/setup/packages.txt"


def _packages() -> list[str]:
    """The libraries that the build needs, and the group that is for this tree."""
    rows = [line.split() for line in PACKAGE_LIST.read_text().splitlines() if line.strip()]
    built = [name for row in rows if row[0] == "build" for name in row if name.endswith("-dev")]
    return sorted(built + [name for row in rows if row[0] == "arm64-root" for name in row[1:]])


def _confine_links(tree: Path) -> None:
    """Seen from outside the guest, an absolute link would lead to this machine's own file."""
    for link in list(tree.rglob("*")):
        if link.is_symlink() and link.readlink().is_absolute():
            target = tree / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def _make(archive: Archive, work: Path) -> Path:
    tree = work / "tree"
    archive.unpack(archive.with_dependencies(_packages()), tree)
    _confine_links(tree)
    for name in "passwd", "group":
        shutil.copy(tree / f"usr/share/base-passwd/{name}.master", tree / "etc" / name)
    (tree / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (tree / "usr/bin/awk").symlink_to("mawk")
    # Bytecode is the same on every processor, and far quicker to make here.
    compileall.compile_dir(tree / "usr/lib/python3.11", quiet=2, stripdir=str(tree), prependdir="/")
    return tree


def fetch(architecture: str) -> Path:
    digest = hashlib.sha256(" ".join(_packages()).encode()).hexdigest()[:8]
    return cached(CACHE / "roots" / f"{architecture}-{digest}", architecture, _make)


if __name__ == "__main__":
    print(fetch("arm64"))
