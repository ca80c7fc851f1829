"""Incidents that are under way before the attach. The first screen must state the true cause."""

import re

from support import NMT_BPF, ROOT, wait_until
from support.java import DEBIAN_JDK, PROGRAMS
from support.memory import MB, MemoryCase

PYTHON = "/usr/bin/python3"
SOURCES = ROOT / "tests/incidents"
UNITS = {"KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}


def size_after(words, text):
    number, unit = re.search(words + r" ([\d.]+) ([KMG]B)", text).groups()
    return float(number) * UNITS[unit]


class Incidents(MemoryCase):
    def first_screen(self, pid):
        """Returns the first report of `nmt-bpf -p PID`, and its conclusion on one line."""
        result = self.run_command(NMT_BPF, "-p", pid, "5", "1")
        print(result.stdout)
        self.assertEqual(result.returncode, 0)
        lines = result.stdout.splitlines()
        self.assertLessEqual(len(lines), 42)
        self.assertLessEqual(max(map(len, lines)), 100)
        return result.stdout, " ".join(result.stdout.strip().split("\n\n")[-1].split())

    def test_python_leaks_sqlite_statements(self):
        target = self.start(PYTHON, SOURCES / "orders.py")
        screen, conclusion = self.first_screen(target.pid)
        self.assertRegex(conclusion, r"^Likely leak: sqlite3_prepare_v2 \(libsqlite3.so.0\)")
        self.assertRegex(conclusion, "from before the attach is in blocks of the same size")
        self.assert_near(size_after("another", conclusion), target.ready["leaked"], 20)
        self.assertRegex(screen, r"(?s)\n1\. growing [^\n]*\n +sqlite3_prepare_v2 .*_ctypes")
        self.assertNotIn("\n2. growing", screen)

    def test_java_never_ends_its_deflaters(self):
        # Large requests make the Java heap grow ten times as fast as the leak.
        options = "-Xmx3g", "-Xmn2g", "-cp", PROGRAMS
        target = self.start(DEBIAN_JDK / "bin/java", *options, "Replies", 1000 << 10)
        screen, conclusion = self.first_screen(target.pid)
        source = (ROOT / "tests/jvm/Replies.java").read_text()
        line = source[: source.index("new Deflater()")].count("\n") + 1
        self.assertRegex(
            conclusion, rf"^Likely leak: deflateInit2_ .* Replies.compress \(Replies.java:{line}\)"
        )
        self.assertIn("Deflaters that were never ended: call end()", conclusion)
        self.assert_near(size_after("another", conclusion), target.ready["leaked"], 10)
        self.assertRegex(screen, r"(?s)\n1\. growing .*Deflater.<init>.*Replies.serve")

    def test_a_fragmented_server_has_no_leak(self):
        target = self.start("gateway")
        screen, conclusion = self.first_screen(target.pid)
        self.assert_near(
            size_after("^This is fragmentation, not a leak:", conclusion), target.ready["free"], 2
        )
        self.assertRegex(conclusion, r"pinned by blocks like those from open_session \(gateway")
        self.assertNotIn("growing", screen)

    def test_redis_fills_up(self):
        socket = self.directory / "redis.socket"
        server = self.spawn("redis-server", "--port", 0, "--unixsocket", socket, "--save", "")
        wait_until(socket.exists, "Redis was listening")
        client = self.start(PYTHON, SOURCES / "visitors.py", socket)
        screen, conclusion = self.first_screen(server.pid)
        self.assertRegex(conclusion, "^A collection keeps filling: .* as dictAdd")
        self.assert_near(size_after("growing by", conclusion), client.ready["rate"] * 60, 20)
        self.assertRegex(screen, r"(?s)\(redis-server\).*dbAdd")
        change = re.search(r"Untraced Heap +\S+ MB +([+-]\d+) MB", screen)
        self.assertLess(int(change[1]) * MB if change else 0, 10 * MB)

    def test_a_daemon_leaks_threads_and_parts_of_mappings(self):
        target = self.start("spooler")
        _, conclusion = self.first_screen(target.pid)
        self.assertRegex(conclusion, r"^Likely leak: map_buffer \(spooler.c:\d+\) .* only a part")
        self.assert_near(size_after("growing by", conclusion), target.ready["tail_rate"] * 60, 20)
        self.assertGreaterEqual(size_after("another", conclusion), 70 * MB)
        self.assertRegex(conclusion, r"thread leak: start_job \(spooler.c:\d+\) .* never joined")
