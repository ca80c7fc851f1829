"""--inject counts as the probes do, in every way that a program can be linked or started."""

import signal

import test_allocators
import test_counting
import test_mappings
import test_sampling
from support import TestCase, also_on_guests, proc, program, sampler
from support.sampler import needs_inject

# At this rate a block of 40 bytes is certain to be sampled, so figures are exact.
EVERY_BLOCK = ("--inject", "--sample", "1")


@needs_inject
class InjectCase(TestCase):
    def attach(self, target, *arguments, **options):
        own = ("--inject",) if "--sample" in arguments else EVERY_BLOCK
        return super().attach(target, *own, *arguments, **options)


class InjectEstimates(InjectCase):
    assertEstimates = test_sampling.Sampling.assertEstimates
    test_a_period = test_sampling.Sampling.test_a_pattern_with_the_period_of_the_rate
    test_resized = test_sampling.Sampling.test_resized_and_freed_blocks_are_not_live

    def test_leaks_of_small_and_of_large_blocks_weigh_the_same(self):
        target = self.start("sampled", "equal_leaks")
        tracer = self.trace("-p", target.pid, "--inject")
        target.step("done")
        process = tracer.process()
        self.assertEqual(process["sample_bytes"], 512 << 10)
        for function in "small_leak", "large_leak":
            site = process.site(function)
            self.assertEqual(site.functions[0], function)
            # The variance of the estimate is at most the bytes times the rate.
            self.assertAlmostEqual(site["live_bytes"], 40e6, delta=5 * (40e6 * (512 << 10)) ** 0.5)
        self.assertLess(process["statistics"]["events"], 1500)
        self.assertIn("slowdown leaves out the sampler", " ".join(process["notes"]))
        self.assertEqual(proc.breakpoints(target.pid), [])

    def test_a_finer_rate_after_a_coarser_one(self):
        target = self.start("sampled", "equal_leaks")
        self.attach(target, "--sample", "1G").stop()
        tracer = self.attach(target, "--sample", "64k")
        target.step("done")
        process = tracer.process()
        for function, size in [("small_leak", 200), ("large_leak", 200_000)]:
            self.assertEstimates(process.site(function), "live", size, 40_000_000 // size)


class InjectCounting(InjectCase):
    suffix, env = "", {}
    begin, advance = test_counting.CountingCases.begin, test_counting.CountingCases.advance
    test_entry_points = test_counting.CountingCases.test_each_entry_point_counts_once
    test_realloc = test_counting.CountingCases.test_realloc_leaves_one_live_block


class InjectGlibc(InjectCounting):
    test_threads = test_counting.CountingCases.test_thirty_threads_leave_only_the_planted_bytes
    test_failures = test_counting.CountingCases.test_failed_calls_record_nothing
    test_handlers = test_mappings.Mappings.test_a_signal_handlers_mapping_is_its_own
    test_mappings = test_counting.CountingCases.test_the_allocators_own_mappings_are_no_second_leak


class InjectMusl(InjectCounting):
    suffix = "-musl"


class InjectOperators(InjectCase):
    name, allocator, env = "operators", "glibc", {}
    watch = test_allocators.AllocatorCase.watch
    test_every_form = test_allocators.OperatorCases.test_every_form
    test_bad_alloc = test_allocators.OperatorCases.test_bad_alloc


class InjectJemalloc(InjectCounting, InjectOperators):
    allocator, env = "jemalloc", test_allocators.preloading("jemalloc")


class InjectTcmalloc(InjectCounting, InjectOperators):
    allocator, env = "tcmalloc", test_allocators.preloading("tcmalloc")


class InjectMimalloc(InjectCounting, InjectOperators):
    allocator, env = "mimalloc", test_allocators.preloading("mimalloc")
    test_bad_alloc = None  # Debian's aborts where it should throw


class InjectLinking(InjectCase):
    def assertCalls(self, process, rounds=1):
        self.assertEqual(process.total("freed"), (3006 * rounds, 3 * rounds))
        self.assertEqual(process.live("freed"), (0, 0))
        self.assertEqual(process.live("by_library"), (50 * rounds, rounds))
        self.assertTrue(all(site["stack_complete"] for site in process.sites("freed")))

    def check_and_restore(self, linking):
        target = self.start(f"inject/linked-{linking}", "repeats")
        before = sampler.constants(target.pid)
        tracer = self.attach(target)
        self.assertGreaterEqual(sampler.pointers(target.pid), 2)
        target.step("called")
        self.assertCalls(tracer.process())
        tracer.stop()
        self.assertEqual(sampler.pointers(target.pid), 0)
        self.assertTrue(sampler.constants(target.pid) == before)
        target.step("called")

    def test_lazy_binding(self):
        self.check_and_restore("lazy")

    @also_on_guests
    def test_full_relro(self):
        self.check_and_restore("relro")

    def test_a_program_at_a_fixed_address(self):
        self.check_and_restore("fixed")

    def test_musl(self):
        self.check_and_restore("musl")

    def test_libraries_that_are_loaded_later(self):
        libraries = program("libapple.so"), program("libberry.so")
        target = self.start("plugin_host", "hurry", *libraries)
        tracer = self.attach(target)
        target.step("done")
        process = tracer.process()
        self.assertEqual(process.live("apple_leak"), (1001, 1))
        self.assertEqual(process.live("berry_leak"), (2002, 1))

    def test_a_free_saved_earlier_is_missed_until_the_address_is_used_again(self):
        target = self.start("inject/linked-relro", "saved_pointer")
        tracer = self.attach(target, "--min-size", "1002")
        target.step("freed")
        self.assertEqual(tracer.process().live("freed"), (1002, 1))
        target.step("done")
        self.assertEqual(tracer.process().live("freed"), (0, 0))

    def check_launch(self, *command):
        target, tracer = self.launch(command, *EVERY_BLOCK)
        target.step("done")
        process = tracer.process(target.pid)
        self.assertCalls(process)
        self.assertEqual(process.live("in_constructor"), (7001, 1))
        self.assertEqual(target.finish(), 0)

    @also_on_guests
    def test_a_command_has_it_before_its_constructors(self):
        self.check_launch("inject/linked-lazy", "calls")

    def test_a_musl_command_under_a_shell(self):
        self.check_launch("/bin/sh", "-c", '"$0" calls; exit', program("inject/linked-musl"))

    def test_a_forked_child_uses_its_parents(self):
        target = self.start("inject/linked-lazy", "forks")
        tracer = self.attach(target, "--children")
        child = target.step("forked")["pid"]
        tracer.wait_for(child, "linked-lazy")
        target.step("called")
        self.assertCalls(tracer.process(child))
        tracer.stop()
        self.assertEqual([sampler.pointers(pid) for pid in (target.pid, child)], [0, 0])
        target.step("done")

    def test_exec(self):
        target = self.start("inject/linked-lazy", "execs")
        tracer = self.attach(target)
        target.step("ready")
        tracer.wait_for(target.pid, "exe")
        target.step("done")
        self.assertCalls(tracer.process(target.pid))

    def test_a_container_with_nothing_but_a_c_library(self):
        script = """cd "$1" && cp "$2" program && cp --parents $(ldd "$2" | grep -o '/[^ ]*') . &&
            chmod 755 . && exec /usr/sbin/chroot --userspec=65534:65534 . /program calls"""
        unshare = "/usr/bin/unshare --mount --pid --fork --kill-child sh -c".split()
        target = self.start(*unshare, script, "sh", self.directory, program("inject/linked-relro"))
        (pid,) = proc.children(target.child.pid)
        tracer = self.trace("-p", pid, *EVERY_BLOCK)
        target.step("done")
        self.assertCalls(tracer.process(pid))

    def test_a_later_tracer_takes_over_from_a_killed_one(self):
        target = self.start("inject/linked-relro", "repeats")
        first = self.attach(target)
        result = self.nmt_bpf("-p", target.pid, "--inject")
        self.assertIn("another nmt-bpf is using its sampler", result.stderr)
        target.step("called")
        self.assertCalls(first.process())
        first.child.signal(signal.SIGKILL)
        first.child.wait()
        target.step("called")

        second = self.attach(target)
        target.step("called")
        self.assertCalls(second.process())
        second.stop()
        self.assertEqual((len(sampler.copies(target.pid)), sampler.pointers(target.pid)), (1, 0))

    def test_level_minimal_restores_the_entries(self):
        target = self.start("inject/linked-relro", "repeats")
        tracer = self.attach(target)
        self.nmt_bpf("ctl", "-p", target.pid, "level=minimal")
        self.assertEqual(sampler.pointers(target.pid), 0)
        target.step("called")
        self.nmt_bpf("ctl", "-p", target.pid, "level=detail")
        target.step("called")
        self.assertCalls(tracer.process())

    def test_without_the_flag_nothing_is_written(self):
        target = self.start("inject/linked-relro", "calls")
        before = sampler.constants(target.pid)
        self.trace("-p", target.pid, "--sample", "512k")
        self.assertEqual(sampler.copies(target.pid), [])
        self.assertTrue(sampler.constants(target.pid) == before)
