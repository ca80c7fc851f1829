"""The test's side of tests/programs/steps.h."""

from typing import Any

from .child import Child


class Checkpoint(dict[str, Any]):
    """A line "NAME KEY=VALUE...". Decimal and hexadecimal values become integers."""

    def __init__(self, line: str) -> None:
        self.name, *pairs = line.split()
        for key, _, value in (pair.partition("=") for pair in pairs):
            try:
                self[key] = int(value, 0)
            except ValueError:
                self[key] = value


class Target:
    """A program that stops at checkpoints. A new one has reached its first."""

    def __init__(self, child: Child) -> None:
        self.child = child
        self._next = 0
        self.ready = self.expect()
        self.pid: int = self.ready.get("pid", child.pid)

    def expect(self, name: str | None = None) -> Checkpoint:
        """Waits for the next checkpoint, which must have the name if one is given."""
        what = f"{self.child.argv[0]} reached {name or 'a checkpoint'}"
        index = self.child.stdout.find(lambda line: bool(line.strip()), what, self._next)
        self._next = index + 1
        reached = Checkpoint(self.child.stdout.lines[index])
        if name not in (None, reached.name):
            raise AssertionError(f"expected the checkpoint {name}, not {reached.name} {reached}")
        return reached

    def resume(self) -> None:
        self.child.send("\n")

    def step(self, name: str | None = None) -> Checkpoint:
        self.resume()
        return self.expect(name)

    def finish(self) -> int:
        """Lets it run from its last checkpoint to its exit, and returns the status."""
        self.resume()
        self.child.stdin.close()
        return self.child.wait()
