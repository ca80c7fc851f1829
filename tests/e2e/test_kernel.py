"""--kernel. It hooks every allocation on the machine, so it runs only in guests."""

import mmap
import re
import signal
import time
from pathlib import Path

from support import TestCase, guest_only, wait_until

KERNEL = 0
RAW_TRACEPOINT = "17"
# Once memory cgroups are in use, each slab has a table of owners, which outlives its objects.
OWNER_TABLES = {"memcg_alloc_slab_cgroups", "alloc_slab_obj_exts"}


def raw_tracepoint_programs(tracer):
    """Only --kernel has programs of that type."""
    descriptors = Path(f"/proc/{tracer.pid}/fdinfo").iterdir()
    types = [re.findall(r"prog_type:\s+(\d+)", read_if_open(path)) for path in descriptors]
    assert any(types)
    return types.count([RAW_TRACEPOINT])


def read_if_open(path):
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def object_size(cache):
    return int(re.search(rf"(?m)^{cache} +\d+ +\d+ +(\d+)", Path("/proc/slabinfo").read_text())[1])


def sites(kernel, function, cache=None):
    found = [
        site for site in kernel.sites(function, "kernel") if not OWNER_TABLES & {*site.functions}
    ]
    ours = [site for site in found if site["thread"] in (None, "kernel_user")]
    return [site for site in ours if cache in (None, site["allocator"])]


class WithoutTheOption(TestCase):
    def test_none_of_the_kernel_programs_is_loaded(self):
        self.assertEqual(raw_tracepoint_programs(self.attach(self.start("leak"))), 0)


@guest_only
class Kernel(TestCase):
    def step_until(self, target, tracer, wanted, what):
        """Returns the last checkpoint, and the kernel as it was then."""

        def step():
            time.sleep(0.2)
            planted, kernel = target.step(), tracer.process(KERNEL)
            return wanted(kernel) and (planted, kernel)

        return wait_until(step, what)

    def wait_until_freed(self, tracer, function):
        def look():
            time.sleep(0.3)
            kernel = tracer.process(KERNEL)
            return all(site.live == (0, 0) for site in sites(kernel, function)) and kernel

        return wait_until(look, f"all from {function} was freed")

    def leak_pipes(self, target, tracer):
        def is_named(kernel):
            pages = sites(kernel, "pipe_write", "Kernel Pages")
            named = re.search(r"Likely leak: pipe_write \(kernel\)", kernel["conclusion"])
            return named and pages[0]["verdict"] == "growing"

        planted, kernel = self.step_until(target, tracer, is_named, "the pipes were named")
        count = planted["pipes"]
        (pages,) = sites(kernel, "pipe_write", "Kernel Pages")
        self.assertEqual(pages.live, (count * mmap.PAGESIZE, count))
        self.assertEqual(pages.functions[0], "pipe_write")
        self.assertTrue(pages["stack_complete"])
        (rings,) = sites(kernel, "alloc_pipe_info", "kmalloc-1k")
        self.assertEqual(rings.live, (count * 1024, count))
        files = sites(kernel, "create_pipe_files", "filp")
        self.assertEqual(sum(site.live[0] for site in files), 2 * count * object_size("filp"))
        # The pages of those slabs must not count a second time.
        self.assertEqual(sites(kernel, "create_pipe_files", "Kernel Pages"), [])
        return kernel

    def close_pipes(self, target, tracer):
        target.child.signal(signal.SIGUSR1)
        target.step("done")
        self.wait_until_freed(tracer, "pipe_write")
        kernel = self.wait_until_freed(tracer, "create_pipe_files")
        self.assertNotRegex(kernel["conclusion"], "pipe_write|alloc_pipe_info|inode")
        return kernel

    def test_names_the_line_that_leaves_pipes_open_and_no_leak_once_they_are_closed(self):
        target, other = self.start("kernel_user", "pipes"), self.start("kernel_user", "counters")
        recording = self.directory / "run.nmt"
        tracer = self.attach(target, "--kernel", "-f", recording)
        self.assertGreater(raw_tracepoint_programs(tracer), 0)
        other.step("open")
        kernel = self.leak_pipes(target, tracer)
        self.assertIn("for leave_pipe_open (kernel_user.c:", kernel["conclusion"])
        self.assertEqual(sites(kernel, None, "Per-CPU"), [])

        kernel = self.close_pipes(target, tracer)
        self.assertNotIn("leak", kernel["conclusion"])
        tracer.stop()
        replayed = self.nmt_bpf("report", recording, "--at", "peak").stdout
        self.assertRegex(replayed, r"pipe_write \(kernel\)\n(.*\n)+ +leave_pipe_open ")

    def test_the_whole_machine(self):
        pipes, counters, churn = (
            self.start("kernel_user", name) for name in ("pipes", "counters", "churn")
        )
        tracer = self.trace("--kernel")
        planted = counters.step("open")
        timers = churn.step()["timers"]
        kernel = self.leak_pipes(pipes, tracer)
        (pages,) = sites(kernel, "pipe_write", "Kernel Pages")
        self.assertEqual((pages["thread"], pages["tid"]), ("kernel_user", pipes.pid))
        self.assertNotIn(tracer.pid, [site["tid"] for site in kernel.sites(None, "kernel")])

        cpus = int(Path("/sys/devices/system/cpu/possible").read_text().split("-")[-1]) + 1
        # The cgroup's account takes a pointer for every four bytes.
        per_cpu = kernel.site_of_size(planted["count"] * planted["size"] * (cpus + 2), "kernel")
        self.assertEqual((per_cpu["allocator"], per_cpu.live[1]), ("Per-CPU", planted["count"]))

        slab = int(re.search(r"Slab: +(\d+)", Path("/proc/meminfo").read_text())[1]) * 1024
        self.assertAlmostEqual(
            kernel["rss_bytes"] - kernel.category("Kernel Pages")["resident_bytes"],
            slab,
            delta=slab / 5,
        )

        # Kernels differ in the prefix of its name.
        innermost = {site.functions[0] for site in sites(kernel, None)}
        (maker,) = [name for name in innermost if name.endswith("timerfd_create")]
        kernel = self.wait_until_freed(tracer, maker)
        self.assertGreaterEqual(kernel.total(maker, "kernel")[1], timers)
        counters.step("done")
        self.close_pipes(pipes, tracer)

    def test_frees_that_cannot_be_seen_are_no_leak(self):
        hooks = Path("/proc/sys/kernel/ftrace_enabled")
        hooks.write_text("0")
        self.addCleanup(hooks.write_text, "1")
        target = self.start("kernel_user", "churn")
        tracer = self.attach(target, "--kernel")

        def has_been_judged(kernel):
            self.assertNotIn("leak", kernel["conclusion"])
            return kernel["watched_seconds"] > 14 and kernel["statistics"]["missed_frees"] > 1000

        _, kernel = self.step_until(target, tracer, has_been_judged, "addresses were used again")
        self.assertIn("does not let us see bulk frees", " ".join(kernel["notes"]))
        self.assertIn("passes a tracepoint", self.nmt_bpf("check").stdout)
