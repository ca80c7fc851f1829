"""Debian's cloud kernels, downloaded once into the user's cache. Nothing is installed."""

import fcntl
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

META_PACKAGES = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}
MODULES = ["virtio_pci", "virtiofs", "overlay"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nmt-bpf" / "kernels"


def _image_package(version: str) -> str:
    meta = META_PACKAGES[version]
    listing = subprocess.run(
        ["apt-cache", "depends", "--important", meta], capture_output=True, text=True
    )
    if not (match := re.search(r": (linux-image-\d\S+)", listing.stdout)):
        sys.exit(f"apt does not know {meta}; enable Debian 12's security updates and update apt")
    return match[1]


def _unpack(package: str, tree: Path) -> None:
    with tempfile.TemporaryDirectory() as downloads:
        download = subprocess.run(
            ["apt-get", "download", package], cwd=downloads, capture_output=True, text=True
        )
        if download.returncode != 0:
            sys.exit(f"{download.stderr}cannot download {package}; try `sudo apt-get update`")
        subprocess.run(["dpkg-deb", "-x", *Path(downloads).glob("*.deb"), tree], check=True)


def _gather_module(name: str, tree: Path, ordered: dict[str, bytes]) -> None:
    """Adds a module after those that it needs. One without a file is built into the kernel."""
    path = next(tree.rglob(f"{name}.ko*"), None)
    if path is None or name in ordered:
        return
    image = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    for needs in re.findall(rb"\0depends=([\w,-]+)\0", image):
        for needed in needs.decode().split(","):
            _gather_module(needed, tree, ordered)
    ordered[name] = image


def _download(version: str, destination: Path) -> None:
    package = _image_package(version)
    print(f"Downloading {package} into {destination}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        tree, kept = Path(work, "tree"), Path(work, "kept")
        _unpack(package, tree)
        _unpack("busybox-static", tree)
        (kept / "initramfs/modules").mkdir(parents=True)
        (kept / "initramfs/bin").mkdir()
        shutil.copy(next(tree.glob("boot/vmlinuz-*")), kept / "vmlinuz")
        shutil.copy(tree / "bin/busybox", kept / "initramfs/bin")
        modules: dict[str, bytes] = {}
        for name in MODULES:
            _gather_module(name, tree, modules)
        for index, (name, image) in enumerate(modules.items()):
            (kept / f"initramfs/modules/{index:02}-{name}.ko").write_bytes(image)
        kept.rename(destination)


def fetch(version: str) -> Path:
    """A directory with vmlinuz, and an initramfs tree that holds busybox and the modules."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / version).exists():
            _download(version, CACHE / version)
    return CACHE / version
