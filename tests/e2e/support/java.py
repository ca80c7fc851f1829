"""The JDKs to test on, and the JVM's own figures."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, Callable

from .case import ROOMY_RING, TestCase
from .environment import program
from .tracer import Tracer

PROGRAMS = program("jvm")
DEBIAN_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
DEBIAN_JDK = Path(f"/usr/lib/jvm/java-17-openjdk-{DEBIAN_ARCHITECTURE}")


def version_of(jdk: Path) -> int:
    """The launcher answers this option itself, without starting a JVM."""
    said = subprocess.check_output([jdk / "bin/java", "-fullversion"], stderr=subprocess.STDOUT)
    return int(re.findall(rb'"(?:1\.)?(\d+)', said)[0])


def parse_nmt(text: str) -> dict[str, dict[str, int]]:
    """The categories of a summary in kilobytes, as bytes. Every line with a dash must be one."""
    categories: dict[str, dict[str, int]] = {}
    for block in re.split(r"^-", text, flags=re.MULTILINE)[1:]:
        head = re.match(r" *(.+) \(reserved=(\d+)KB, committed=(\d+)KB", block)
        if not head:
            raise AssertionError(f"not a category: {block[:80]!r}")
        counts = re.findall(r"\((classes|thread)s? #(\d+)\)", block)
        categories[head[1]] = {name: int(count) for name, count in counts}
        for part, size in re.findall(r"\((malloc|arena|mmap|stack)(?:: reserved)?=(\d+)KB", block):
            categories[head[1]][part] = int(size) << 10
        categories[head[1]] |= {"reserved": int(head[2]) << 10, "committed": int(head[3]) << 10}
    return categories


class JavaTestCase(TestCase):
    jdk = DEBIAN_JDK
    version = 17

    def trace(self, *arguments: object, **options: Any) -> Tracer:
        return super().trace(ROOMY_RING, *arguments, **options)

    def java(self, *arguments: object) -> list[Any]:
        """A command line. The VM's own messages stay out of the way of the checkpoints."""
        quiet = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DisplayVMOutputToStderr"]
        quiet += [f"-XX:ErrorFile={self.directory}/crash.log"]
        return [self.jdk / "bin/java", "-Xms64m", "-Xmx64m", *quiet, "-cp", PROGRAMS, *arguments]

    def leaks(self, *options: object, buffer: int = 3 << 20) -> list[Any]:
        library = shutil.copy(PROGRAMS / "libnative.so", self.directory)
        options += ("-XX:MaxDirectMemorySize=2g", f"-agentpath:{PROGRAMS}/libagent.so")
        return self.java(*options, "Leaks", library, buffer)

    def jcmd_text(self, pid: int) -> str:
        small = "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1"
        done = self.run_command(self.jdk / "bin/jcmd", *small, pid, "VM.native_memory", "summary")
        self.assertIn("Total:", done.stdout)
        return done.stdout

    def jcmd(self, pid: int) -> dict[str, dict[str, int]]:
        categories = parse_nmt(self.jcmd_text(pid))
        # The buffer that holds this very answer is gone by the time that we look.
        for key in ("reserved", "committed", "malloc") if self.version >= 21 else ():
            categories["Internal"][key] -= 1 << 20
        return categories


def on_every_jdk(scope: dict[str, Any]) -> Callable[[type], Any]:
    """Turns a mixin into a test class for Debian's JDK, and one for each that NMT_JDKS names."""

    def define(mixin: type) -> Any:
        others = [Path(jdk) for jdk in os.environ.get("NMT_JDKS", "").split()]
        for index, jdk in enumerate([DEBIAN_JDK, *others]):
            version = version_of(jdk) if index else JavaTestCase.version
            name = mixin.__name__ + (f"OnJdk{version}_{index}" if index else "")
            fields = {"jdk": jdk, "version": version, "__module__": mixin.__module__}
            scope[name] = type(name, (mixin, JavaTestCase), fields)
        return scope[mixin.__name__]

    return define
