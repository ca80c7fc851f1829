"""What the end-to-end tests are written with. docs/contributing.md has an example."""

from . import proc
from .case import ROOMY_RING, TestCase, also_on_guests, guest_only, not_on_guests
from .environment import BUILD, IN_GUEST, NMT_BPF, PATIENCE, ROOT, program, wait_until
from .report import Process, Report, Site

__all__ = [
    "BUILD",
    "IN_GUEST",
    "NMT_BPF",
    "PATIENCE",
    "ROOMY_RING",
    "ROOT",
    "Process",
    "Report",
    "Site",
    "TestCase",
    "also_on_guests",
    "guest_only",
    "not_on_guests",
    "proc",
    "program",
    "wait_until",
]
