"""A service that looks orders up in SQLite through ctypes, and never finalizes its statements."""

import ctypes
import itertools
import time

BACKLOG = 30000
PER_SECOND = 200

sqlite = ctypes.CDLL("libsqlite3.so.0")
database = ctypes.c_void_p()


def total_of(order: int) -> int:
    statement = ctypes.c_void_p()
    query = f"SELECT total FROM orders WHERE id = {order % 1000}".encode()
    sqlite.sqlite3_prepare_v2(database, query, -1, ctypes.byref(statement), None)
    sqlite.sqlite3_step(statement)
    total = int(sqlite.sqlite3_column_int(statement, 0))
    sqlite.sqlite3_reset(statement)
    return total


def main() -> None:
    sqlite.sqlite3_open(b":memory:", ctypes.byref(database))
    rows = ", ".join(f"({order}, {order * 7})" for order in range(1000))
    schema = (
        f"CREATE TABLE orders (id INTEGER PRIMARY KEY, total); INSERT INTO orders VALUES {rows}"
    )
    sqlite.sqlite3_exec(database, schema.encode(), None, None, None)
    for order in range(BACKLOG):
        total_of(order)
    sqlite.sqlite3_memory_used.restype = ctypes.c_int64
    print(f"ready leaked={sqlite.sqlite3_memory_used()}", flush=True)
    start = time.monotonic()
    for order in itertools.count():
        assert total_of(order) == order % 1000 * 7
        time.sleep(max(0, start + order / PER_SECOND - time.monotonic()))


main()
