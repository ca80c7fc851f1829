"""Debian's own programs, which have no frame pointers, against valgrind's count."""

import re

from support import ROOMY_RING, TestCase

SQL = """CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO t SELECT i, printf('name %d', i * 7919 % 20011) FROM n;
CREATE INDEX by_name ON t(name);
SELECT count(DISTINCT upper(name)) FROM t;"""

PYTHON = """import json, re
rows = [{"id": i, "name": re.sub("1", "one", str(i))} for i in range(3000)]
print(len(json.loads(json.dumps(rows))))"""


class StockPrograms(TestCase):
    def compare(self, *command, env=None):
        truth = self.run_command("valgrind", "--undef-value-errors=no", *command, env=env)
        expected = int(re.search(r"usage: ([\d,]+) allocs", truth.stderr)[1].replace(",", ""))
        self.assertGreater(expected, 50000)

        tracer = self.trace(ROOMY_RING, "--", *command, env=env)
        process = tracer.last_report().process()
        self.assertEqual(tracer.child.stdout.text, truth.stdout)
        counted = process.total()[1]
        whole = sum(site["total_count"] for site in process.sites() if site["stack_complete"])
        print(f"{command[0]}: valgrind {expected}, nmt-bpf {counted}, whole stacks {whole}")
        self.assertEqual(process["lost_events"], 0)
        self.assertAlmostEqual(counted, expected, delta=expected / 100)
        self.assertGreaterEqual(whole / counted, 0.999)
        return process

    def test_sqlite3(self):
        process = self.compare("/usr/bin/sqlite3", ":memory:", SQL)
        self.assertGreater(process.total("sqlite3_step")[1], process.total()[1] * 0.9)

    def test_python3(self):
        env = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": 0}
        process = self.compare("/usr/bin/python3", "-S", "-c", PYTHON, env=env)
        self.assertGreater(process.total("Py_BytesMain")[1], process.total()[1] * 0.9)
