"""Names from files other than the program itself."""

import functools
import http.server
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

from support import ROOT, TestCase, also_on_guests, program

SOURCE = (ROOT / "tests/programs/leak.c").read_text().splitlines()
LEAK_LINE = SOURCE.index("    keep(malloc(1001));") + 1


class Names(TestCase):
    def setUp(self):
        self.shell(f"objcopy --only-keep-debug {program('leak')} leak.debug")
        self.shell(f"strip -o leak {program('leak')}")

    def shell(self, script):
        return subprocess.check_output(["sh", "-ec", script], cwd=self.directory, text=True)

    def leaking_frame(self, **options):
        target = self.start(self.directory / "leak")
        self.tracer = self.attach(target, **options)
        target.step()
        (site,) = [s for s in self.tracer.process()["sites"] if s["live_bytes"] == 10010]
        frame = site["stack"][0]
        self.assertEqual(frame["module"], "leak")
        return frame["function"], frame["line"]

    def serve(self, debug_file):
        """Starts a server on loopback that has the file under the program's build id."""
        build_id = re.search(r"Build ID: (\w+)", self.shell("readelf -n leak"))[1]
        folder = self.directory / "served/buildid" / build_id
        folder.mkdir(parents=True)
        shutil.copy(debug_file, folder / "debuginfo")
        handler = functools.partial(
            http.server.SimpleHTTPRequestHandler, directory=self.directory / "served"
        )
        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        return {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": self.directory / "cache",
            "no_proxy": "*",
        }

    def test_a_stripped_function_has_no_name(self):
        self.assertEqual(self.leaking_frame(), (None, None))

    def test_debuglink(self):
        self.shell("objcopy --add-gnu-debuglink=leak.debug leak")
        self.assertEqual(self.leaking_frame(), ("leak", LEAK_LINE))

    def test_mini_debug_info(self):
        self.shell("strip -K leak -o mini leak.debug; xz mini")
        self.shell("objcopy --add-section .gnu_debugdata=mini.xz leak")
        self.assertEqual(self.leaking_frame(), ("leak", None))

    def test_debuginfod(self):
        env = self.serve(self.directory / "leak.debug")
        self.assertEqual(self.leaking_frame(env=env), ("leak", LEAK_LINE))

    def test_another_programs_file_from_debuginfod_is_ignored(self):
        self.assertEqual(self.leaking_frame(env=self.serve(program("jit"))), (None, None))
        self.assertTrue([p for p in self.directory.glob("cache/*/debuginfo") if p.stat().st_size])

    def test_a_fifo_in_place_of_the_debug_file(self):
        self.shell("objcopy --add-gnu-debuglink=leak.debug leak; rm leak.debug; mkfifo leak.debug")
        self.assertEqual(self.leaking_frame(), (None, None))

    def test_a_bomb_is_refused_with_a_message(self):
        self.shell(f"cp {program('leak')} leak; truncate -s 20M zeros")
        self.shell("objcopy --update-section .debug_str=zeros leak")
        self.shell("objcopy --compress-debug-sections leak")
        self.assertEqual(self.leaking_frame(), ("leak", None))
        self.tracer.child.stderr.find(lambda line: "implausibly well" in line, "the message")


class PerfMap(TestCase):
    def test_names_code_in_no_file(self):
        target = self.start("jit")
        tracer = self.attach(target)
        code = target.step()
        path = Path(f"/tmp/perf-{target.pid}.map")
        self.addCleanup(os.remove, path)
        path.write_text(f"{code['start']:x} {code['size']:x} JS:*render app.js:7\n")
        functions = tracer.process().site("leak").functions
        self.assertEqual(functions[:2], ["leak", "JS:*render app.js:7"])


class SystemFrames(TestCase):
    @also_on_guests
    def test_a_mapping_shows_neither_the_tracer_nor_internal_names(self):
        target = self.start("jit")
        tracer = self.attach(target)
        target.step()
        (site,) = [s for s in tracer.process()["sites"] if s["kind"] == "mmap"]
        kernel = [f["function"] or "" for f in site["stack"] if f["kind"] == "kernel"]
        self.assertEqual(kernel[0], "sys_mmap")
        self.assertEqual([f for f in kernel if re.search("bpf|traceiter", f)], [])
        user = [f["function"] for f in site["stack"] if f["kind"] != "kernel"]
        self.assertEqual(user[:2], ["mmap", "main"])
