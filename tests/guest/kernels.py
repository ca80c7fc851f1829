"""Debian's kernels, downloaded once into the user's cache."""

import lzma
import re
import shutil
import sys
from functools import partial
from pathlib import Path

from archive import CACHE, Archive, cached

META_PACKAGES = {
    "6.1": "linux-image-cloud-amd64",
    "6.12": "linux-image-6.12-cloud-amd64",
    "arm64-6.1": "linux-image-cloud-arm64",
    "arm64-6.12-16k": "linux-image-6.12-arm64-16k",
}
MODULES = ["virtio_pci", "virtiofs", "overlay"]


def architecture(name: str) -> str:
    return "arm64" if name.startswith("arm64") else "amd64"


def _image_package(archive: Archive, meta: str) -> str:
    if not (match := re.search(r": (linux-image-\d\S+)", archive.dependencies(meta))):
        sys.exit(f"apt does not know {meta}; enable Debian 12's security updates and update apt")
    return match[1]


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


def _make(meta: str, archive: Archive, work: Path) -> Path:
    tree, kept = work / "tree", work / "kept"
    archive.unpack([_image_package(archive, meta), "busybox-static"], tree)
    (kept / "initramfs/modules").mkdir(parents=True)
    (kept / "initramfs/bin").mkdir()
    shutil.copy(next(tree.glob("boot/vmlinuz-*")), kept / "vmlinuz")
    shutil.copy(tree / "bin/busybox", kept / "initramfs/bin")
    modules: dict[str, bytes] = {}
    for name in MODULES:
        _gather_module(name, tree, modules)
    for index, (name, image) in enumerate(modules.items()):
        (kept / f"initramfs/modules/{index:02}-{name}.ko").write_bytes(image)
    return kept


def fetch(name: str) -> Path:
    """A directory with vmlinuz, and an initramfs tree that holds busybox and the modules."""
    return cached(CACHE / "kernels" / name, architecture(name), partial(_make, META_PACKAGES[name]))
