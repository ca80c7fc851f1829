"""Who owns each mapping, in `nmt-bpf map` and in the categories of a report."""

import os
from platform import machine

from support import also_on_guests, proc, wait_until
from support.memory import MB, MemoryCase, entry_at, figure, rss, total

PAGE = proc.PAGE
UNJOINED = "stack of a thread that exited and was never joined"


class OwnersCase(MemoryCase):
    def start_owners(self, name="owners"):
        self.data = self.directory / "table.data"
        self.data.write_bytes(b"x" * 2 * MB)
        return self.start(name, self.data)

    def run_owners(self, target):
        facts = target.step("done")
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 3, "the threads exited")
        return facts


class Map(OwnersCase):
    def check_owners(self, name):
        target = self.start_owners(name)
        facts = self.run_owners(target)
        process = self.map(target.pid)
        self.assert_adds_up(process)
        expected = {
            "sleeper_stack": ("Thread", f"stack of thread {facts['sleeper']} (sleeper)"),
            "spinner_stack": ("Thread", f"stack of thread {facts['spinner']} (spinner)"),
            "main_stack": ("Thread", f"stack of thread {target.pid} ({name})"),
            "joined": ("Thread", "stack kept for reuse"),
            "block": ("Untraced Heap", "malloc'd block of 9.0 MB"),
            "below": ("Anonymous Mappings", None),
            "shared": ("Shared Memory", None),
            "file": ("Mapped Files", None),
            "bss": ("Executables", f"data of {name}"),
            "code": ("Executables", "code"),
        }
        entries = {key: entry_at(process, facts[key]) for key in expected}
        self.assertEqual({k: (e["category"], e["owner"]) for k, e in entries.items()}, expected)
        self.assertEqual(entries["spinner_stack"]["tid"], facts["spinner"])
        self.assertEqual(entries["block"]["resident_bytes"], 9 * MB + PAGE)
        self.assertEqual(entries["file"]["path"], str(self.data))
        self.assertRegex(entry_at(process, facts["arena"])["owner"], r"malloc arena \d: .* in use")
        unjoined = sum(e["size_bytes"] for e in process["map"] if e["owner"] == UNJOINED)
        guard = 64 << 10 if machine() == "aarch64" else PAGE
        self.assertEqual(unjoined, 7 * (MB + guard))
        self.assert_note(process, "7 threads exited without being joined")

    @also_on_guests
    def test_every_kind_of_owner(self):
        self.check_owners("owners")

    def test_a_static_stripped_program(self):
        self.check_owners("owners-static")

    def test_text_has_every_mapping(self):
        target = self.start_owners()
        facts = self.run_owners(target)
        text = self.nmt_bpf("map", "-p", target.pid).stdout
        for mapping in proc.mappings(target.pid):
            if mapping.path != "[vsyscall]":
                self.assertRegex(text, rf"(?m)^0*{mapping.start:x}-.* {mapping.permissions} ")
        self.assertIn(f"stack of thread {facts['sleeper']} (sleeper)", text)

    def test_a_running_tracer_adds_the_stack_that_made_each_mapping(self):
        target = self.start_owners()
        self.attach(target)
        facts = self.run_owners(target)
        process = self.map(target.pid)
        for key, function, kind in ("tail", "forget_tails", "mmap"), ("block", "main", "malloc"):
            sites = process.sites(function, kind)
            self.assertIn(entry_at(process, facts[key])["site"], [site["id"] for site in sites])
        self.assertIn("forget_tails", self.nmt_bpf("map", "-p", target.pid).stdout)


class Categories(OwnersCase):
    def report(self, *arguments):
        target = self.start_owners()
        tracer = self.attach(target, *arguments)
        self.run_owners(target)
        process = tracer.process()
        self.assert_adds_up(process)
        return process

    def test_leaked_threads_and_tails_are_named_with_their_sites(self):
        process = self.report()
        threads = process.site("forget_threads", kind="mmap")
        self.assertEqual((threads["category"], threads["live_bytes"]), ("Thread", 7 * (MB + PAGE)))
        tails = process.site("forget_tails", kind="mmap")
        self.assertEqual((tails["category"], tails["resident_bytes"]), ("owners", 640 * PAGE))

    def test_sites_go_under_the_common_categories(self):
        process = self.report()
        self.assertEqual(process.site("map_file", kind="mmap")["category"], "Mapped Files")
        self.assertEqual(process.site("map_shared", kind="mmap")["category"], "Shared Memory")
        self.assertEqual(figure(process, "Shared Memory"), 3 * MB)
        self.assertEqual(process.site("copy_text")["category"], "owners")

    def test_the_users_rules_come_first(self):
        rules = self.directory / "rules.ini"
        rules.write_text(
            "[Tails]\nfunction = forget_ta*\n[Tables]\npath = *.data\n[Naps]\nthread = sleeper\n"
        )
        process = self.report("--categories", rules)
        self.assertEqual(figure(process, "Tails"), 640 * PAGE)
        self.assertEqual(figure(process, "Tables"), 2 * MB)
        self.assertEqual(figure(process, "Naps", "malloc_bytes"), 7001)

    def test_a_bad_rule_names_its_line(self):
        rules = self.directory / "rules.ini"
        rules.write_text("[Tails]\n\nfunctoin = forget_tails\n")
        result = self.nmt_bpf("-p", self.start_owners().pid, "--categories", rules)
        self.assertEqual(result.returncode, 2)
        self.assertIn(f"{rules}:3: 'functoin' is not a key", result.stderr)

    def test_level_summary_has_the_same_categories_and_no_sites(self):
        summary, detail = self.report("--level", "summary"), self.report()
        self.assertEqual(summary["sites"], [])
        self.assertGreater(figure(summary, "owners", "malloc_bytes"), 9 * MB)
        for name in "malloc_bytes", "malloc_count", "committed_bytes":
            self.assertEqual(figure(summary, "owners", name), figure(detail, "owners", name))


PYTHON = """import json, os, sqlite3, sys, threading
rows = [json.dumps(list(range(i % 300))) for i in range(20000)][::2]
threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True); sys.stdin.read()"""

NODE = """const rows = Array.from({length: 20000}, (_, i) => Buffer.alloc(i % 3000, 1));
console.log("ready"); process.stdin.on("end", () => rows.length).resume();"""

JAVA = """public class Rest {
    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        System.in.read();
    }
}"""


class ProgramsAtRest(MemoryCase):
    def check(self, *command):
        child = self.spawn(*command, cwd=self.directory)
        child.stdout.find(lambda line: "ready" in line.lower(), "it was ready")
        tracer = self.attach(child)

        def report_at_rest():
            before, process = rss(child.pid), tracer.process()
            return before == rss(child.pid) and (before, process)

        truth, process = wait_until(report_at_rest, "it was at rest")
        print({each["name"]: each["resident_bytes"] for each in process["categories"]})
        self.assert_near(total(process, "resident_bytes"), truth, 1)
        self.assertLess(figure(process, "Unknown"), truth * 0.01)
        self.assertGreater(figure(process, "Executables"), MB)
        self.assertGreater(figure(process, "Thread"), 0)
        return process

    def test_python3(self):
        process = self.check("/usr/bin/python3", "-c", PYTHON)
        self.assertGreater(figure(process, "Allocator Free"), MB)

    def test_redis(self):
        self.check("redis-server", "--port", 0, "--unixsocket", "redis.socket", "--save", "")

    def test_node(self):
        process = self.check("node", "-e", NODE)
        self.assertGreater(figure(process, "Untraced Heap"), 28e6)

    def test_java(self):
        (self.directory / "Rest.java").write_text(JAVA)
        self.check("java", "-Xmx128m", "Rest.java")
