"""Java frames, against the stack trace that the JVM itself gives at the moment of each leak."""

from support import ROOT, also_on_guests
from support.java import PROGRAMS, JavaTestCase, on_every_jdk

C1 = "-XX:TieredStopAtLevel=1"
C2 = "-XX:-TieredCompilation"


def java_frames(site):
    """In the notation of Native.java. Every frame after the leaking library's must have a name."""
    return [
        f"{frame['function']}:{frame['file']}:{frame['line'] or 0}"
        for frame in site["stack"]
        if frame["module"] is None
    ]


def traces_in(checkpoint):
    return {int(size): text.split(",") for size, text in checkpoint.items() if size != "pid"}


@on_every_jdk(globals())
class Frames:
    def start_frames(self, scenario, *options, level="detail"):
        options += ("-Xbatch", "-XX:+ShowHiddenFrames", "-XX:+PrintCompilation")
        target = self.start(*self.java(*options, "Frames", PROGRAMS / "libnative.so", scenario))
        return target, self.attach(target, "--level", level)

    def run_frames(self, *arguments, **options):
        target, tracer = self.start_frames(*arguments, **options)
        while (reached := target.step()).name != "done":
            # Names are read as the events come, and this class is about to be unloaded.
            tracer.report()
        return tracer.process(), traces_in(reached), target.child.stderr.text

    def check(self, process, traces):
        for size, trace in traces.items():
            with self.subTest(size=size):
                mapped = trace[0].startswith("Native.map")
                site = process.site_of_size(size, "mmap" if mapped else "malloc")
                self.assertEqual(java_frames(site), trace)
                self.assertTrue(site["stack_complete"])
                self.assertEqual(site["category"], "libnative.so")

    def check_mixed(self, *options):
        process, traces, log = self.run_frames("mixed", *options)
        self.assertEqual(len(traces), 7)
        self.check(process, traces)
        self.assertEqual(process.site_of_size(100001).functions[0], "leak_in_c")
        return log

    def test_interpreted(self):
        self.check_mixed("-Xint")

    def test_compiled_inlined_and_deoptimised(self):
        for compiler in C1, C2:
            with self.subTest(compiler=compiler):
                log = self.check_mixed(compiler, "-XX:+PrintInlining")
                self.assertRegex(log, r"@ 1 +Frames::inner \(5 bytes\)( +inline.*)? *\n +@ 1 ")
                self.assertRegex(log, r"Frames::trusting \(\d+ bytes\) +made not entrant")

    def test_a_reused_address_gets_its_new_name(self):
        process, traces, log = self.run_frames("unloading", C1, "-XX:+UseSerialGC")
        self.assertEqual(len(traces), 16)
        self.assertIn("Plugin29::accept", log)
        self.check(process, traces)

    def test_a_name_that_is_read_too_late_is_unknown_and_not_wrong(self):
        target, tracer = self.start_frames("unloading", C1, "-XX:+UseSerialGC", "-XX:-UsePerfData")
        target.step()
        tracer.report()
        with tracer.paused():
            while (reached := target.step()).name != "done":
                pass
        traces = traces_in(reached)
        sites = tracer.process().sites("leak_in_c")
        self.assertEqual(sum(site["live_bytes"] for site in sites), sum(traces))
        # Stacks that differ only in their unknown frames are one site.
        for site in sites:
            for ours, theirs in zip(java_frames(site), traces[200014]):
                self.assertIn(ours, (theirs, "None:None:0"))
        (named,) = [site for site in sites if "$Plugin" in " ".join(site.functions)]
        self.assertEqual(named.live, (200014, 1))

    def test_foreign_functions_are_called_and_call_back(self):
        if self.version < 22:
            self.skipTest("java.lang.foreign came with JDK 22")
        target = self.start(*self.java(C1, ROOT / "tests/jvm/foreign/Foreign.java"))
        tracer = self.attach(target)
        target.step("done")
        process = tracer.process()
        segment, block = process.site_of_size(500000), process.site_of_size(500002)
        self.assertEqual((segment["category"], block["category"]), ("Other", "Foreign Calls"))
        self.assertIn("Foreign.main", segment.functions)
        self.assertRegex(" ".join(block.functions), "Foreign.compare .*qsort.* Foreign.main")
        self.assertTrue(block["stack_complete"])

    def test_pages_have_java_frames(self):
        process, traces, _ = self.run_frames("mixed", level="minimal")
        sites = process.sites("Java_Native_map", "pages")
        (site,) = [site for site in sites if site.live == (28 * 4096, 28)]
        self.assertEqual(java_frames(site), traces[28 * 4096])

    def test_a_virtual_thread_has_its_own_frames(self):
        if self.version < 21:
            self.skipTest("virtual threads came with JDK 21")
        process, traces, _ = self.run_frames("virtual")
        whole, resumed = process.site_of_size(300001), process.site_of_size(300002)
        self.assertEqual(java_frames(whole)[: len(traces[300001])], traces[300001])
        self.assertTrue(whole["stack_complete"])
        # After a yield the JVM brings frames back from the heap only as they are needed.
        shared = min(len(java_frames(resumed)), len(traces[300002]))
        self.assertGreaterEqual(shared, 5)
        self.assertEqual(java_frames(resumed)[:shared], traces[300002][:shared])

    def test_javac_has_whole_stacks(self):
        target = self.start(*self.java("-Xmx256m", "Compile", self.directory, 300))
        tracer = self.attach(target)
        self.assertEqual(target.step()["status"], 0)
        process = tracer.process()
        whole = broken = 0
        for site in process.sites():
            frames = java_frames(site)
            if not site["stack_complete"] or any(frame.startswith("None") for frame in frames):
                broken += site["total_count"]
            elif frames:
                whole += site["total_count"]
        print(f"{whole} allocations have whole Java stacks, and {broken} do not")
        self.assertGreater(whole, 10000)
        self.assertLess(broken, whole / 99)


@also_on_guests
class InTheKernel(JavaTestCase):
    def test_walks_java_frames(self):
        target = self.start(*self.leaks("-XX:+UseSerialGC", C1))
        tracer = self.attach(target)
        target.step()
        site = tracer.process().site_of_size(3 << 20)
        self.assertEqual((site["category"], site["stack_complete"]), ("Other", True))
        self.assertIn("Leaks.buffer", site.functions)
