"""Debian's packages for one architecture, downloaded and unpacked. Nothing is installed."""

import fcntl
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nmt-bpf"


def _output(*command: str | Path, cwd: str | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}{command[0]} failed; try `sudo apt-get update`")
    return done.stdout


class Archive:
    """Another architecture's lists are kept in the work folder, so this machine's apt and dpkg
    never hear of it."""

    def __init__(self, architecture: str, work: Path):
        self.options: list[str] = []
        if architecture != _output("dpkg", "--print-architecture").strip():
            (work / "apt/lists/partial").mkdir(parents=True)
            (work / "apt/archives/partial").mkdir(parents=True)
            self.options = [
                f"-oAPT::Architecture={architecture}",
                f"-oAPT::Architectures={architecture}",
                f"-oDir::State={work}/apt",
                f"-oDir::Cache={work}/apt",
                "-oDir::State::status=/dev/null",
            ]
            _output("apt-get", *self.options, "update")

    def dependencies(self, package: str) -> str:
        command = ["apt-cache", *self.options, "depends", "--important", package]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def with_dependencies(self, packages: list[str]) -> list[str]:
        nothing_installed = "-oDir::State::status=/dev/null", "--no-install-recommends"
        plan = _output("apt-get", *self.options, *nothing_installed, "-s", "install", *packages)
        return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]

    def unpack(self, packages: list[str], tree: Path) -> None:
        with tempfile.TemporaryDirectory() as downloads:
            _output("apt-get", *self.options, "download", *packages, cwd=downloads)
            for package in sorted(Path(downloads).glob("*.deb")):
                _output("dpkg-deb", "-x", package, tree)


def cached(destination: Path, architecture: str, make: Callable[[Archive, Path], Path]) -> Path:
    """Makes the destination unless it exists. `make` returns it, built in a work folder."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with open(destination.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not destination.exists():
            print(f"Downloading {architecture} packages into {destination}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=destination.parent) as work:
                make(Archive(architecture, Path(work)), Path(work)).rename(destination)
    return destination
