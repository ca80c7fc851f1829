"""The heap from outside, against mallinfo2 and what a trim really gives back."""

from support import also_on_guests
from support.memory import MB, MemoryCase, figure, rss, total

FREE = "Allocator Free"


def common_sizes(process):
    return {each["size"]: each["count"] for each in process["heap"]["common_untraced_sizes"]}


class LateAttach(MemoryCase):
    def test_a_pinned_heap_is_called_fragmentation(self):
        target = self.start("heap_shapes", "fragmented")
        process = self.attach(target).process()
        self.assert_adds_up(process)
        self.assertGreater(target.ready["free"], 250 * MB)
        self.assert_near(figure(process, FREE, "committed_bytes"), target.ready["free"], 0.1)
        self.assert_near(figure(process, FREE), target.ready["free"], 1)
        self.assertEqual(figure(process, "Unknown"), 0)
        self.assertEqual(process["heap"]["arenas"], 5)
        self.assertEqual(common_sizes(process)[1000], 4 * 1400)
        self.assertIn("fragment", process["conclusion"].lower())

    def check_trim(self, *command):
        target = self.start(*command)
        before = self.map(target.pid)
        target.step("trimmed")
        after = self.map(target.pid)
        released = figure(before, FREE) - figure(after, FREE)
        self.assertGreater(released, 10 * MB)
        self.assert_near(before["rss_bytes"] - rss(target.pid), released, 2)
        self.assert_near(before["heap"]["trimmable_bytes"], released, 1)
        self.assertEqual(after["heap"]["trimmable_bytes"], 0)
        self.assert_adds_up(after)
        return target, before

    def test_trimmable_is_what_a_trim_gives_back(self):
        self.check_trim("heap_shapes", "fragmented")

    def test_chunks_in_fast_bins_and_caches_are_free(self):
        for name in "heap_shapes", "heap_shapes-static":
            with self.subTest(name):
                target, process = self.check_trim(name, "small_frees")
                # mallinfo2 takes a thread's cache to be in use.
                free = target.ready["free"] + 7 * (1008 + 80)
                self.assertAlmostEqual(process["heap"]["free_bytes"], free, delta=64)
                self.assertEqual(common_sizes(process)[72], 1000)
                self.assertNotIn(1000, common_sizes(process))

    def test_a_main_arena_that_brk_cannot_grow(self):
        for name in "heap_shapes", "heap_shapes-static":
            with self.subTest(name):
                target = self.start(name, "blocked_brk")
                tracer = self.attach(target, "--level", "minimal")
                for blocks, truth in (5000, lambda: target.ready), (10000, target.step):
                    free, process = truth()["free"], tracer.process()
                    self.assert_adds_up(process)
                    self.assertEqual(figure(process, "Unknown"), 0)
                    self.assert_near(process["heap"]["free_bytes"], free, 0.1)
                    self.assertEqual(common_sizes(process)[1000], blocks)
                    self.assertLess(figure(process, "Anonymous Mappings"), MB)

    def test_a_damaged_part_is_unknown_and_the_walk_goes_on(self):
        process = self.map(self.start("heap_shapes", "damaged").pid)
        self.assert_near(figure(process, "Unknown"), 100_000, 2)
        self.assertAlmostEqual(common_sizes(process)[1000], 2900, delta=2)
        self.assert_adds_up(process)

    def test_a_heap_that_changes_under_the_walk(self):
        target = self.start("heap_shapes", "busy")
        for _ in range(10):
            process = self.map(target.pid)
            mapped = sum(entry["resident_bytes"] for entry in process["map"])
            self.assertEqual(total(process, "resident_bytes"), mapped)
            self.assertLess(figure(process, "Unknown"), mapped * 0.05)


class TracedBlocks(MemoryCase):
    def run_scenario(self, name, *arguments, **options):
        target = self.start("heap_shapes", name, **options)
        tracer = self.attach(target, *arguments)
        facts = target.step("done")
        return facts, tracer.process()

    def test_one_block_per_page_is_free_memory_and_no_leak(self):
        facts, process = self.run_scenario("one_per_page")
        self.assert_adds_up(process)
        self.assertEqual(process.site("pin").live, (8192 * 24, 8192))
        self.assertEqual(process.site("pin")["resident_bytes"], 8192 * 24)
        self.assertEqual(process.site("scratch").live, (0, 0))
        self.assert_near(figure(process, FREE), facts["free"], 1)
        self.assert_near(process.site("pin")["pinned_bytes"], 8192 * 4064, 1)
        self.assert_near(figure(process, "Allocator Overhead"), 8192 * 8, 2)
        self.assertEqual(process["heap"]["trimmable_bytes"], 0)
        self.assertEqual(figure(process, "Untraced Heap"), 0)

    @also_on_guests
    def test_pages_that_were_never_written_weigh_nothing(self):
        _, process = self.run_scenario("large_blocks")
        self.assert_adds_up(process)
        self.assertEqual(process.site("untouched")["committed_bytes"], 5 << 30)
        # A huge page may hold each block's header.
        self.assertLess(process.site("untouched")["resident_bytes"], 11 * MB)
        self.assertLess(process.site("only_read")["resident_bytes"], 3 * MB)
        self.assert_near(process.site("half_written")["resident_bytes"], 32 * MB, 7)
        self.assertEqual(process.sites(kind="mmap"), [])

    def test_other_allocators_get_an_upper_bound(self):
        for library in "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2":
            with self.subTest(library):
                _, process = self.run_scenario("quarter_live", env={"LD_PRELOAD": library})
                self.assert_adds_up(process)
                self.assertEqual(process.site("churn")["resident_bytes"], 5_000_000)
                self.assertGreater(figure(process, FREE) + figure(process, "Untraced Heap"), 14e6)
                self.assertLess(figure(process, "Anonymous Mappings"), 5 * MB)
                self.assertEqual(process.sites(kind="mmap"), [])
                self.assert_note(process, "upper bound")

    def test_blocks_that_are_filtered_out_are_untraced(self):
        _, process = self.run_scenario("one_per_page", "-z", 100)
        self.assertEqual(figure(process, "Untraced Heap"), 8192 * 24)

    def test_reading_makes_no_page_resident(self):
        target = self.start("heap_shapes", "small_frees")
        target.step("trimmed")
        with open(f"/proc/{target.pid}/statm") as sizes:
            before = rss(target.pid), sizes.read()
        self.map(target.pid)
        with open(f"/proc/{target.pid}/statm") as sizes:
            self.assertEqual((rss(target.pid), sizes.read()), before)

    def test_after_the_end_the_last_reading_serves(self):
        target = self.start("heap_shapes", "quarter_live")
        tracer = self.attach(target)
        target.step("done")
        running = tracer.process()
        target.finish()
        process = tracer.last_report().process()
        self.assertEqual(process.site("churn")["resident_bytes"], 5_000_000)
        self.assert_near(process["rss_bytes"], running["rss_bytes"], 1)
        self.assert_note(process, "last reading")
