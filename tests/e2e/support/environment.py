"""Where things are, and how long to wait for them."""

import os
import time
from pathlib import Path
from typing import Callable, TypeVar

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("NMT_BUILD", ROOT / "build"))
NMT_BPF = BUILD / "nmt-bpf"
IN_GUEST = "NMT_GUEST" in os.environ

# Seconds. Only a failing test waits this long, so it can allow for a loaded or emulated machine.
PATIENCE = float(os.environ.get("NMT_PATIENCE", 300 if IN_GUEST else 120))

T = TypeVar("T")


def program(name: str | Path) -> Path:
    """A program or library built from tests/programs. An absolute path stays as it is."""
    return BUILD / "tests" / "programs" / name


def wait_until(condition: Callable[[], T], what: str) -> T:
    """Polls for what no pipe can announce, and returns the first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.1 if IN_GUEST else 0.02)
    return value
