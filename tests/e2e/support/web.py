"""The HTTP side of a tracer that was given --listen."""

import http.client
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from .environment import PATIENCE, wait_until
from .tracer import Tracer


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def fetch(address: str, path: str, method: str = "GET", **headers: str) -> Reply:
    """Unlike urllib, this never goes through a proxy."""
    connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


def read_samples(address: str, name: str = "", **wanted: object) -> list[Sample]:
    """Those of nmt_bpf_NAME, or of every metric, that have the wanted labels."""
    text = fetch(address, "/metrics").body.decode()
    found = []
    for metric, pairs, value in re.findall(r"(?m)^nmt_bpf_(\w+)(\{.*\})? (\S+)$", text):
        labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', pairs))
        if name in ("", metric) and all(labels.get(k) == str(v) for k, v in wanted.items()):
            found.append(Sample(metric, labels, float(value)))
    return found


class Web:
    """A new one has had its first reading."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        messages = tracer.child.stderr
        line = messages.lines[messages.find(lambda line: line.startswith("Serving "), "it served")]
        self.url = line.split()[-1]
        self.address = urlsplit(self.url).netloc.replace("0.0.0.0", "127.0.0.1")
        wait_until(lambda: self.get("/healthz").status == 200, "the tracer was healthy")

    def get(self, path: str, method: str = "GET", **headers: str) -> Reply:
        return fetch(self.address, path, method, **headers)

    def samples(self, name: str = "", **wanted: object) -> list[Sample]:
        return read_samples(self.address, name, **wanted)

    def value(self, name: str, **wanted: object) -> float:
        return sum(sample.value for sample in self.samples(name, **wanted))
