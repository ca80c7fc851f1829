"""A process that a benchmark talks to through pipes."""

import queue
import signal
import subprocess
import threading
import time
from pathlib import Path
from typing import IO, Mapping, Sequence

PATIENCE_SECONDS = 300


class Failure(Exception):
    """A benchmark could not take its figure."""


class Lines:
    """Reads a pipe all the time, so that its writer never waits."""

    def __init__(self, pipe: IO[str] | None) -> None:
        assert pipe
        self._queue: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.skipped: list[str] = []
        threading.Thread(target=self._pump, args=(pipe,), daemon=True).start()

    def _pump(self, pipe: IO[str]) -> None:
        with pipe:
            for line in pipe:
                self._queue.put(line)
        self._queue.put(None)

    def find(self, prefix: str, patience: float = PATIENCE_SECONDS) -> str | None:
        """The next line that starts with the prefix, or None if none comes."""
        try:
            while (line := self._queue.get(timeout=patience)) is not None:
                if line.startswith(prefix):
                    return line
                self.skipped.append(line)
        except queue.Empty:
            pass
        return None


class Child:
    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        self.name = Path(command[0]).name
        self.started = time.perf_counter()
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, text=True, errors="replace"
        )
        self.pid = self._process.pid
        self.output = Lines(self._process.stdout)
        self.errors = Lines(self._process.stderr)

    def send(self, line: str) -> None:
        print(line, file=self._process.stdin, flush=True)

    def expect(self, stream: Lines, prefix: str) -> str:
        line = stream.find(prefix)
        if line is None:
            self.errors.find("\0", patience=1)
            said = "".join(self.errors.skipped[-10:])
            raise Failure(f"{self.name} did not print {prefix!r}. It said:\n{said}")
        return line

    def time_job(self, job: str) -> float:
        start = time.perf_counter()
        self.send(job)
        self.expect(self.output, "done")
        return time.perf_counter() - start

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def interrupt(self) -> float:
        """Sends Ctrl-C, and returns the seconds until the exit."""
        start = time.perf_counter()
        self.signal(signal.SIGINT)
        self.wait()
        return time.perf_counter() - start

    def wait(self) -> None:
        # Popen.wait polls when it has a timeout, which would blur the time of the exit.
        killer = threading.Timer(PATIENCE_SECONDS, self._process.kill)
        killer.start()
        self._process.wait()
        killer.cancel()

    def close_input(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self.wait()

    def cpu_seconds(self) -> float:
        """Of all threads, from the process's own clock: /proc counts only in ticks of 10 ms."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def rss_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) * 1024
