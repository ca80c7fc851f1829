"""Stores sessions in the Redis on a Unix socket, with no expiry, for ever."""

import itertools
import socket
import sys
import time

BACKLOG = 100000
BATCH = 10
PER_SECOND = 500


def store(server: socket.socket, first: int, count: int) -> None:
    request = b"*3\r\n$3\r\nSET\r\n$16\r\nsession:%08d\r\n$1000\r\n" + b"x" * 1000 + b"\r\n"
    server.sendall(b"".join(request % key for key in range(first, first + count)))
    expected = b"+OK\r\n" * count
    assert server.recv(len(expected), socket.MSG_WAITALL) == expected


def main() -> None:
    server = socket.socket(socket.AF_UNIX)
    server.connect(sys.argv[1])
    for first in range(0, BACKLOG, 1000):
        store(server, first, 1000)
    print(f"ready rate={PER_SECOND * 1000}", flush=True)
    start = time.monotonic()
    for stored in itertools.count(0, BATCH):
        store(server, BACKLOG + stored, BATCH)
        time.sleep(max(0, start + stored / PER_SECOND - time.monotonic()))


main()
