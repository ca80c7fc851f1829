"""Heap figures, exact to the byte."""

from platform import machine

from support import ROOMY_RING, TestCase, also_on_guests, not_on_guests


class CountingCases:
    """To run these under another allocator, mix them into a TestCase and set `suffix` or `env`."""

    suffix = ""  # of the programs' names, such as "-musl"
    env = {}

    def begin(self, *arguments, name="counting", options=()):
        # With one arena, glibc passes addresses from thread to thread.
        env = {"MALLOC_ARENA_MAX": 1} if arguments == ("many_threads",) else {}
        self.target = self.start(name + self.suffix, *arguments, env=env | self.env)
        self.tracer = self.attach(self.target, *options)

    def advance(self, checkpoint):
        self.facts = self.target.step(checkpoint)
        process = self.tracer.process()
        self.assertEqual(process["lost_events"], 0)
        self.assertEqual(process["statistics"]["missed_frees"], 0)
        resident = sum(category["resident_bytes"] for category in process["categories"])
        self.assertEqual(resident, process["rss_bytes"])
        return process

    def test_the_allocators_own_mappings_are_no_second_leak(self):
        self.begin("own_mappings")
        process = self.advance("allocated")
        self.assertEqual(process.site("large_block", kind=None).live, (40000003, 1))
        self.assertEqual(process.site("first_in_thread", kind=None).live, (1013, 1))
        self.assertEqual(self.advance("done").site("large_block", kind=None).live, (0, 0))

    def test_each_entry_point_counts_once(self):
        self.begin("entry_points")
        process = self.advance("allocated")
        sizes = {name: size for name, size in self.facts.items() if name != "pid"}
        for name, size in sizes.items():
            with self.subTest(name):
                site = process.site(name)
                self.assertEqual((site.live, site.total), ((size, 1), (size, 1)))
                self.assertEqual(site["category"], "counting" + self.suffix)
                # musl has no unwind tables, and only on x86-64 is its code read in their place.
                is_guessed = (self.suffix, name, machine()) == ("-musl", "by_strndup", "aarch64")
                self.assertEqual(site["stack_complete"], not is_guessed)
        self.assertEqual(process.total(), (sum(sizes.values()), 9))
        process = self.advance("done")
        self.assertEqual(process.live(), (0, 0))
        self.assertEqual(process["statistics"]["unknown_frees"], 0)

    @not_on_guests
    def test_pvalloc(self):
        self.begin("whole_pages")
        process = self.advance("allocated")
        self.assertEqual(process.live("by_pvalloc"), (self.facts["bytes"], self.facts["count"]))

    def test_realloc_leaves_one_live_block(self):
        self.begin("reallocs")
        process = self.advance("resized")
        sizes = dict(grown=1003, shrunk=2003, moved=3000003, remapped=50000003, survivor=4003)
        for name, size in sizes.items():
            with self.subTest(name):
                site = process.site(name, kind=None)
                self.assertEqual((site.live, site.total), ((size, 1), (size, 1)))
        self.assertEqual(process.live("replaced"), (0, 0))
        self.assertEqual(process.total("replaced"), (40010600, 5))
        self.assertEqual(process.live("emptied")[0], 0)
        # A block of no bytes is never certain to be sampled.
        if not process["sample_bytes"]:
            self.assertEqual(process.live("emptied")[1], self.facts["empty_blocks"])
        self.assertEqual(process.total("refused"), (0, 0))
        self.assertEqual(process.total("overflowed"), (0, 0))
        process = self.advance("done")
        self.assertEqual(process.live("survivor"), (0, 0))
        self.assertEqual(process["statistics"]["unknown_frees"], 0)

    @not_on_guests
    def test_failed_calls_record_nothing(self):
        self.begin("failures")
        process = self.advance("done")
        self.assertEqual(process.total(kind=None), (0, 0))
        self.assertEqual(process["statistics"]["unknown_frees"], 0)

    def test_thirty_threads_leave_only_the_planted_bytes(self):
        self.begin("many_threads")
        process = self.advance("done")
        self.assertEqual(process.live("planted"), (4 * sum(range(2000, 2030)), 120))
        for name, size in ("churned", 2000), ("regrown", 5000):
            self.assertEqual(process.live(name), (0, 0))
            self.assertEqual(process.total(name), (6000 * size, 6000))

    @not_on_guests
    def test_one_thread_allocates_and_another_frees(self):
        self.begin("hand_over")
        process = self.advance("done")
        self.assertEqual(process.live("produced"), (5 * 1500, 5))
        self.assertEqual(process.total("produced"), (5000 * 1500, 5000))

    @not_on_guests
    def test_frees_of_earlier_blocks_are_counted_apart(self):
        self.begin("early_frees")
        process = self.advance("freed")
        self.assertEqual(process["statistics"]["unknown_frees"], self.facts["blocks"])
        self.assertEqual(process.live(), (0, 0))
        for category in process["categories"]:
            for figure in "reserved_bytes", "committed_bytes", "resident_bytes", "malloc_bytes":
                self.assertIn(category[figure], range(1 << 47), category)
        self.assertEqual(self.advance("done").site("adopted").live, (6007, 1))

    @not_on_guests
    def test_untouched_memory_is_committed_but_not_resident(self):
        self.begin("untouched")
        process = self.advance("done")
        site = process.site("untouched_block", kind=None)
        self.assertEqual(site.live, (5000000011, 1))
        for figures in site, process.category(site["category"]):
            self.assertEqual(figures["committed_bytes"], 5000000011)
            # The allocator's header may bring in one huge page at each end.
            self.assertLessEqual(figures["resident_bytes"], 4 << 20)

    @not_on_guests
    def test_fifty_thousand_stacks_stay_apart(self):
        self.begin(name="many_stacks", options=[ROOMY_RING])
        process = self.advance("done")
        leak = process.site("big_leak")
        self.assertEqual((leak.live, leak.functions[:2]), ((30000001, 1), ["big_leak", "main"]))
        self.assertEqual(process["sites"][0], leak)
        found = {}
        for site in process.sites("descend"):
            digits = [name[-1] for name in reversed(site.functions) if name.startswith("digit_")]
            found[int("".join(digits), 16)] = site.live
        wrong = [number for number in range(50000) if found.get(number) != (16 + number % 199, 1)]
        self.assertEqual(wrong[:10], [])
        self.assertEqual(len(process.sites()), 50001)


@also_on_guests
class Glibc(CountingCases, TestCase):
    pass
