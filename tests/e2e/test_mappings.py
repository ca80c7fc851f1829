"""Mapping calls, against /proc/PID/maps."""

from support import TestCase, also_on_guests, proc

PAGE = proc.PAGE

# The cases of mappings.c in its order, with the pages that each leaves reserved and committed.
CASES = {
    "unmap_head": (91, 91),
    "unmap_middle": (83, 83),
    "unmap_tail": (77, 77),
    "unmap_across": (90, 90),
    "map_over": (1000, 113),
    "protect": (500, 127),
    "remap_larger": (131, 131),
    "remap_smaller": (137, 137),
    "remap_elsewhere": (160, 21),
    "raw_call": (149, 149),
    "failed_calls": (151, 151),
    "huge_untouched": (1310720, 1310720),
}


def reported_pages(process, *functions):
    sites = [site for site in process.sites(kind="mmap") if set(functions) <= set(site.functions)]
    return tuple(
        sum(site[figure] for site in sites) / PAGE
        for figure in ("reserved_bytes", "committed_bytes")
    )


def actual_pages(mappings):
    return (
        sum(m.end - m.start for m in mappings) / PAGE,
        sum(m.end - m.start for m in mappings if not m.permissions.startswith("---")) / PAGE,
    )


class Mappings(TestCase):
    def run_cases(self):
        target = self.start("mappings")
        tracer = self.attach(target)
        facts = target.step("done")
        return facts, tracer.process(), proc.mappings(target.pid)

    @also_on_guests
    def test_reserved_and_committed_agree_with_the_kernel(self):
        facts, process, mappings = self.run_cases()
        for index, (name, pages) in enumerate(CASES.items()):
            with self.subTest(name):
                start = facts["first_zone"] + index * facts["zone_bytes"]
                zone = [m for m in mappings if start <= m.start < start + facts["zone_bytes"]]
                self.assertEqual(actual_pages(zone), pages)
                self.assertEqual(reported_pages(process, name), pages)
        with self.subTest("brk"):
            self.assertEqual(actual_pages([m for m in mappings if m.path == "[heap]"]), (157, 157))
            self.assertEqual(reported_pages(process, "move_break"), (157, 157))
        with self.subTest("all categories"):
            # The kernel shows this page in every process, and counts it in none.
            mappings = [m for m in mappings if m.path != "[vsyscall]"]
            reserved = sum(category["reserved_bytes"] for category in process["categories"])
            self.assertEqual(reserved / PAGE, actual_pages(mappings)[0])

    def test_each_site_keeps_its_own_part(self):
        _, process, _ = self.run_cases()
        self.assertEqual(reported_pages(process, "unmap_across", "map_first"), (43, 43))
        self.assertEqual(reported_pages(process, "unmap_across", "map_second"), (47, 47))
        self.assertEqual(reported_pages(process, "map_over", "map_first"), (887, 0))
        self.assertEqual(reported_pages(process, "map_over", "map_second"), (113, 113))
        self.assertEqual(reported_pages(process, "remap_elsewhere", "map_second"), (21, 21))
        self.assertEqual(process.total("failed_calls", kind="mmap"), (151 * PAGE, 1))

    def test_resident_is_what_was_touched(self):
        _, process, _ = self.run_cases()
        self.assertEqual(process.site("unmap_head", kind="mmap")["resident_bytes"], 0)
        # Three pages, or the huge page that holds them.
        resident = process.site("huge_untouched", kind="mmap")["resident_bytes"]
        self.assertIn(resident, (3 * PAGE, PAGE // 8 * PAGE))

    @also_on_guests
    def test_kernel_frames_lie_above_the_user_stack(self):
        _, process, _ = self.run_cases()
        site = process.site("raw_call", kind="mmap")
        kinds = [frame["kind"] for frame in site["stack"]]
        self.assertEqual(kinds[0], "kernel")
        self.assertNotIn("kernel", kinds[kinds.index("native") :])
        self.assertIn("main", site.functions)
        self.assertTrue(site["stack_complete"])

    def test_a_signal_handlers_mapping_is_its_own(self):
        target = self.start("interrupted")
        tracer = self.attach(target)
        target.step("done")
        process = tracer.process()
        for size, interrupted in (196608, "malloc"), (327680, "pthread_create"):
            with self.subTest(interrupted):
                site = process.site_of_size(size, "mmap")
                self.assertEqual((site["category"], site["resident_bytes"]), ("interrupted", size))
                self.assertRegex(" ".join(map(str, site.functions)), f"handler .*{interrupted}")
