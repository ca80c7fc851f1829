"""The fixture recording, which tests/unit/support/specimen.c describes, and variations on it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from .environment import ROOT

FIXTURE = ROOT / "tests/fixtures/version-1.nmt"

# Its hostile name, as every format but JSON shows it.
HOSTILE = r"""</script><img src=x onerror=hacked=1><!--;'"\x0a\x1b[2J\xff%s"""


def altered(directory: Path, script: str) -> Path:
    """A copy of the fixture, changed by SQL."""
    copy = Path(shutil.copy(FIXTURE, directory / "altered.nmt"))
    with closing(sqlite3.connect(copy)) as database:
        database.executescript(script)
    return copy


def hunting(directory: Path) -> Path:
    """The fixture as a scope with two watched processes. The last snapshot traces none."""
    hostile = "(SELECT name FROM processes WHERE pid = 4243)"
    ended = "processes allocators notes categories details sites figures verdicts rates map"
    return altered(
        directory,
        f"""
        INSERT INTO scopes VALUES (1, 7, 'this host', 0, 1);
        INSERT INTO watched VALUES
            (1, 7, 7, 7, 'idle', '/system.slice/idle.service', NULL, 0, 9 << 20, 0,
             'steady', 0, 0, 'minimal', NULL),
            (1, 7, 8, 1, {hostile}, '/pod', '3f2a9c41d0be77', 0, 5 << 20, 3 << 20,
             'growing', 1 << 20, 0, 'minimal', 'no permission');
        INSERT INTO cgroups VALUES (1, 7, 0, '/pod', '3f2a9c41d0be77', 10 << 20, 4 << 20, 3 << 20,
            2 << 20, 1 << 20, 0, 0, 50 << 20, 7 << 20, 1, 5 << 20);
        """
        + "".join(f"UPDATE {table} SET until = min(until, 6);" for table in ended.split())
        + "".join(f"DELETE FROM {table} WHERE since = 6;" for table in ended.split()),
    )


def crowded(directory: Path, count: int) -> Path:
    """The fixture with more sites. Site N has N bytes in crowd_N, called by one of 100 others."""
    return altered(
        directory,
        f"""
        CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS
            (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < {count}) SELECT i FROM c;
        INSERT INTO frames (id, kind, function, module, address, line, inlined)
            SELECT 100 + i, 'native', 'crowd_' || i, 1, i, 0, 0 FROM n;
        INSERT INTO stacks (id, complete, frames)
            SELECT 100 + i, 1, json_array(100 + i, 101 + i % 100) FROM n;
        CREATE TEMP TABLE more AS SELECT sites.* FROM n, sites WHERE site = 6 AND process = 242;
        UPDATE more SET site = 100 + rowid, stack = 100 + rowid, pooled = 0;
        INSERT INTO sites SELECT * FROM more;
        DROP TABLE more;
        CREATE TEMP TABLE more AS SELECT f.* FROM n, figures AS f WHERE site = 6 AND process = 242;
        UPDATE more SET site = 100 + rowid, live_bytes = rowid;
        INSERT INTO figures SELECT * FROM more;
        """,
    )
