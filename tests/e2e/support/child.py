"""A process that a test started, and the lines that it has written."""

import os
import shlex
import subprocess
import threading
from typing import IO, Any, Callable, Mapping, Sequence

from .environment import PATIENCE


def _printable(text: str) -> str:
    return text.encode("unicode_escape").decode()


class Lines:
    """Reads a pipe on a thread of its own, so that the writer never blocks."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.lines: list[str] = []
        self._ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._read, args=(pipe,), daemon=True).start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                with self._changed:
                    self.lines.append(line.decode(errors="surrogateescape"))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def find(self, wanted: Callable[[str], bool], what: str, start: int = 0) -> int:
        """Waits for a wanted line at or after `start`, and returns its index."""
        with self._changed:
            while True:
                self._changed.wait_for(lambda: start < len(self.lines) or self._ended, PATIENCE)
                if start >= len(self.lines):
                    cause = "the output ended" if self._ended else "time ran out"
                    raise AssertionError(f"{cause} before {what}")
                if wanted(self.lines[start]):
                    return start
                start += 1

    def wait_for_end(self, seconds: float = PATIENCE) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._ended, seconds)

    @property
    def text(self) -> str:
        return "".join(self.lines)


class Child:
    """`env` adds to our environment; other keywords go to `subprocess.Popen`."""

    def __init__(
        self, argv: Sequence[object], env: Mapping[str, object] | None = None, **options: Any
    ) -> None:
        self.argv = [str(argument) for argument in argv]
        # A run under sudo, or with a debuginfod server set, must not change what the tests see.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SUDO_", "DEBUGINFOD_"))
        }
        self.popen = subprocess.Popen(
            self.argv,
            env=inherited | {name: str(value) for name, value in (env or {}).items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **options,
        )
        assert self.popen.stdin and self.popen.stdout and self.popen.stderr
        self.pid = self.popen.pid
        self.stdin = self.popen.stdin
        self.stdout = Lines(self.popen.stdout)
        self.stderr = Lines(self.popen.stderr)

    def send(self, text: str) -> None:
        self.stdin.write(text.encode())
        self.stdin.flush()

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait(self) -> int:
        """The exit status, or minus the signal that killed it."""
        status = self.popen.wait(PATIENCE)
        self.stdout.wait_for_end()
        self.stderr.wait_for_end()
        return status

    def close(self) -> None:
        """Kills it, and prints what the runner shows if the test failed."""
        status = self.popen.poll()
        self.popen.kill()
        self.popen.wait()
        try:
            self.stdin.close()
        except BrokenPipeError:
            pass
        self.stderr.wait_for_end(1)
        state = "still running" if status is None else f"status {status}"
        print(f"$ {_printable(shlex.join(self.argv))}  # pid {self.pid}, {state}")
        for line in self.stderr.lines[-20:]:
            print("   ", _printable(line.rstrip()[:300]))
