"""Headless Chromium on a local file, driven through its debugging protocol on a pair of pipes."""

import fcntl
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .environment import PATIENCE

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe""".split()


class Browser:
    """`problems` gathers the open page's errors, and `requests` every URL that it asked for."""

    def __init__(self, directory: Path) -> None:
        if not (chromium := shutil.which("chromium")):
            raise AssertionError("chromium is not installed; `make test` installs it")
        flags = [*FLAGS, f"--user-data-dir={directory / 'chromium'}"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()
        # Chromium wants them as 3 and 4, which these must not be already.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, replies)]
        self._process = subprocess.Popen(
            ["bash", "-c", f'exec "$0" "$@" 3<&{ends[0]} 4>&{ends[1]}', chromium, *flags],
            pass_fds=ends,
            stderr=subprocess.DEVNULL,
        )
        for end in commands, replies, *ends:
            os.close(end)
        self.problems: list[Any] = []
        self.requests: list[str] = []
        self._unread, self._count, self._loaded = b"", 0, False
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(1360, 1500)

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            ready = select.select([self._replies], [], [], PATIENCE)[0]
            if not ready or not (more := os.read(self._replies, 1 << 20)):
                raise AssertionError("Chromium stopped answering")
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        event = message.get("method")
        self._loaded |= event == "Page.loadEventFired"
        logged = event == "Log.entryAdded" and message["params"]["entry"]["level"] == "error"
        if logged or event == "Runtime.exceptionThrown":
            self.problems.append(message["params"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def call(self, method: str, **params: Any) -> Any:
        self._count += 1
        command = {"id": self._count, "method": method, "params": params, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._receive()).get("id") != self._count:
            pass
        if "error" in message:
            raise AssertionError(f"{method}: {message['error']}")
        return message["result"]

    def open(self, page: Path, theme: str = "light") -> None:
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self._loaded, self.problems, self.requests = False, [], []
        self.call("Page.navigate", url=page.as_uri())
        while not self._loaded:
            self._receive()

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            raise AssertionError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.evaluate(f"document.querySelector({selector!r}).innerText"))

    def click(self, selector: str, x: float = 5, y: float = 5) -> None:
        """With the mouse, at an offset from the element's corner."""
        left, top = self.evaluate(
            f"""{{ const target = document.querySelector({selector!r});
                  target.scrollIntoView({{block: "nearest"}});
                  const box = target.getBoundingClientRect(); [box.left, box.top] }}"""
        )
        place = {"x": left + x, "y": top + y}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def close(self) -> None:
        """Chromium ends when its pipe does."""
        os.close(self._commands)
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()
            os.close(self._replies)
