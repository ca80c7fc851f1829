"""HotSpot's categories against its own NMT, and the leaks that NMT cannot see."""

import json
import re
import shutil
import signal

from support.java import JavaTestCase, on_every_jdk, parse_nmt

# docs/jvm.md says why these differ.
NOT_COMPARED = {"Arena Chunk", "Native Memory Tracking"}
NMT_ON = "-XX:NativeMemoryTracking=summary"
STEADY = "-Xbatch", "-XX:+UnlockExperimentalVMOptions", "-XX:CICompilerCount=2"
# A z_stream, zlib's state, which later versions have made 16 bytes larger, and its tables.
ZLIB_BYTES = {
    "inflate": [112 + 7160],
    "deflate": [112 + state + 4 * 65536 for state in (5952, 5968)],
    "deflateAndEnd": [0],
}


def figures(process):
    return {
        category["name"]: {key: category[f"{key}_bytes"] for key in ("reserved", "committed")}
        for category in process["categories"]
    }


def details(process, name):
    lines = process.category(name)["details"]
    return {line["label"]: (line["bytes"], line["count"]) for line in lines}


def layout(text, heading):
    """The lines from a heading to the next category, without figures. It leaves out what only one
    side has: our resident sizes, and jcmd's peaks and use of metaspace."""
    block = text[text.index(heading) + len(heading) :].split("\n-")[0]
    block = re.sub(r" \((at peak|peak=.*)\)|, (at peak|peak=[^)\n]*)", "", block)
    theirs_alone = r"\(  +(Metadata|Class space|reserved|used|free|waste)|arena=0KB"
    return [
        re.sub(r"\d+", "N", line).rstrip()
        for line in block.splitlines()
        if not re.search(f"resident=|{theirs_alone}", line)
    ]


@on_every_jdk(globals())
class Categories:
    def assert_close(self, ours, theirs, names=None, stacks=False, slack=0):
        large = {name for name in theirs if theirs[name]["reserved"] > 512 << 10}
        for name in names or large - NOT_COMPARED:
            for key in ("reserved", "committed")[: 2 if stacks or name != "Thread" else 1]:
                with self.subTest(category=name, figure=key):
                    expected = theirs[name][key]
                    self.assertAlmostEqual(
                        ours[name][key], expected, delta=max(expected * 0.03, slack)
                    )

    def from_start(self, *options):
        target, tracer = self.launch(self.leaks(*STEADY, *options))
        target.step("done")
        return target, tracer

    def check_against_nmt(self, collector):
        target, tracer = self.from_start(NMT_ON, f"-XX:+Use{collector}GC")
        theirs = self.jcmd(target.pid)
        process = tracer.process()
        ours = figures(process)
        # JDK 8 leaves one of G1's tables without a tag.
        if untagged := theirs.pop("Unknown", None):
            theirs["GC"]["reserved"] += untagged["reserved"]
        if (collector, self.version) == ("Z", 11):
            # Its NMT misses the mark stacks, and the part of the heap that is allocated but unused.
            del theirs["GC"]
            theirs["Java Heap"]["committed"] = 64 << 20
        self.assert_close(ours, theirs)
        self.assertEqual(details(process, "Class")["classes"][1], theirs["Class"]["classes"])
        return ours, theirs

    def test_g1_agrees_with_nmt_whether_that_is_on_or_off(self):
        ours, theirs = self.check_against_nmt("G1")
        target, tracer = self.from_start("-XX:+UseG1GC")
        # The first JVM had started a thread for jcmd.
        self.run_command(self.jdk / "bin/jcmd", target.pid, "VM.version")
        large = {name for name in theirs if theirs[name]["reserved"] > 512 << 10}
        # Two runs need not take the same number of blocks of monitors, of about 32 KB each.
        second = figures(tracer.process())
        self.assert_close(second, ours, large - NOT_COMPARED, stacks=True, slack=72 << 10)

    def test_parallel_agrees_with_nmt(self):
        self.check_against_nmt("Parallel")

    def test_serial_agrees_with_nmt(self):
        self.check_against_nmt("Serial")

    def test_zgc_agrees_with_nmt(self):
        if self.version < 11:
            self.skipTest("ZGC came with JDK 11")
        self.check_against_nmt("Z")

    def test_the_map_has_tags_and_whole_thread_names(self):
        target = self.start(*self.leaks(NMT_ON, "-XX:+UseG1GC"))
        theirs = self.jcmd(target.pid)
        done = self.nmt_bpf("map", "-p", target.pid, "--format", "json")
        (process,) = json.loads(done.stdout)["processes"]
        self.assertEqual(process["runtime"], f"HotSpot {self.version}")
        self.assert_close(figures(process), theirs, {"Java Heap"})
        for name in {"Class", "Code", "Metaspace", "Shared class space"} & set(theirs):
            reserved = theirs[name]["reserved"]
            self.assertAlmostEqual(figures(process)[name]["reserved"], reserved, delta=1 << 19)
        # Nothing says where G1's mark stack is.
        tables = theirs["GC"]["mmap"] - (32 << 20)
        self.assertAlmostEqual(figures(process)["GC"]["reserved"], tables, delta=tables * 0.03)
        text = self.nmt_bpf("map", "-p", target.pid).stdout
        for owner in "card table", "a-thread-with-a-long-name-7", "a-thread-with-世界-0":
            self.assertIn(owner, text)

    def test_the_nmt_format_reads_as_jcmds_does(self):
        target, tracer = self.launch(self.leaks(*STEADY, NMT_ON), "--level=summary", format="nmt")
        target.step("done")
        original = self.jcmd_text(target.pid)
        tracer.child.signal(signal.SIGUSR1)
        tracer.output.find(lambda line: line.startswith("Conclusion"), "a report came")
        text = tracer.output.text
        ours, theirs = parse_nmt(text), parse_nmt(original)

        self.assertEqual(layout(text, "Native Memory Tracking:"), layout(original, "Tracking:"))
        for name in "Java Heap", "Class", "Thread", "Code", "Symbol":
            self.assertEqual(layout(text, f" {name} ("), layout(original, f" {name} ("))
        self.assertEqual([n for n in ours if n in theirs], [n for n in theirs if n in ours])
        for name, part in ("Symbol", "malloc"), ("Symbol", "arena"), ("Code", "mmap"):
            self.assertAlmostEqual(ours[name][part], theirs[name][part], delta=32 << 10)
        self.assertAlmostEqual(ours["Thread"]["thread"], theirs["Thread"]["thread"], delta=1)
        self.assertIn("(direct buffers=3072KB #1)", text)
        total = int(re.findall(r"Total: reserved=(\d+)KB", text)[0]) << 10
        added = sum(category["reserved"] for category in ours.values())
        self.assertAlmostEqual(total, added, delta=8 << 10)

    def test_a_late_attach_finds_what_nmt_misses(self):
        target = self.start(*self.leaks(buffer=1 << 30))
        tracer = self.attach(target)
        planted = target.step("done")
        process = tracer.process()

        other = "Other" if self.version >= 11 else "Internal"
        buffer = process.site_of_size(1 << 30)
        self.assertEqual(buffer["category"], other)
        self.assertIn("Leaks.buffer", buffer.functions)
        self.assertEqual(details(process, other)["direct buffers"], (1 << 30, 1))

        for caller, sizes in ZLIB_BYTES.items():
            sites = process.sites(f"Leaks.{caller}")
            zlib = [site for site in sites if site["category"].startswith("libz")]
            self.assertIn(sum(site["live_bytes"] for site in zlib) / 7, sizes)
            self.assertGreaterEqual(sum(site["total_count"] for site in zlib), 14)

        internal = details(process, "Internal")
        self.assertEqual(internal["JVMTI libagent.so requested"], (planted["agent"], 12))
        self.assertEqual(internal["JVMTI libagent.so usable"], (target.step()["usable"], 12))

        self.assertFalse((self.directory / "libnative.so").exists())
        self.assertEqual(
            process.site_of_size(700001).functions[:4],
            ["leak_in_c", "Java_Native_leak", "Native.leak", "Leaks.main"],
        )
        self.assertEqual(process.category("libnative.so")["committed_bytes"], 700001 + 300 * 4096)
        self.assertIn("since the attach", " ".join(process["notes"]))


class Stripped(JavaTestCase):
    def test_gets_what_can_be_proved_and_a_note(self):
        home = self.directory / "jdk"
        shutil.copytree(
            self.jdk, home, ignore=shutil.ignore_patterns("jmods", "modules", "*.zip", "docs")
        )
        (home / "lib/modules").symlink_to(self.jdk / "lib/modules")
        self.assertEqual(self.run_command("strip", home / "lib/server/libjvm.so").returncode, 0)
        self.jdk = home
        target = self.start(*self.leaks())
        tracer = self.attach(target)
        target.step("done")
        process = tracer.process()
        self.assertEqual(process.category("Java Heap")["reserved_bytes"], 64 << 20)
        self.assertEqual(details(process, "Other")["direct buffers"], (3 << 20, 1))
        self.assertIn("Leaks.main", process.site_of_size(700001).functions)
        self.assertNotIn("Symbol", figures(process))
        self.assertIn("has no symbols", " ".join(process["notes"]))
