"""Level minimal: resident pages, by the stack that first touched them."""

from support import also_on_guests, proc
from support.memory import MB, MemoryCase, figure

# The sites of touches.c, and the megabytes that each leaves resident.
PLANTED = {
    "plain": 5,
    "second_touch": 2,
    "only_read": 0,
    "huge": 12,
    "populated": 6,
    "advised_away": 3,
    "after_advice": 1,
    "unmapped": 4,
    "shrunk_break": 8,
    "read_into": 9,
    "through_malloc": 10,
}


def resident(process, function):
    return sum(site["resident_bytes"] for site in process.sites(function, kind="pages"))


class Minimal(MemoryCase):
    def run_touches(self, name, level="minimal"):
        target = self.start(name)
        tracer = self.attach(target, "--level", level)
        target.step("done")
        return tracer, tracer.process()

    @also_on_guests
    def test_planted_touches(self):
        _, process = self.run_touches("touches")
        for function, megabytes in PLANTED.items():
            with self.subTest(function):
                self.assert_near(resident(process, function), megabytes * MB, 2)
        self.assert_near(figure(process, "touches"), sum(PLANTED.values()) * MB, 2)
        self.assert_adds_up(process)
        self.assert_note(process, "hint")
        self.assertEqual(process.sites(kind="malloc"), [])
        self.assertEqual(proc.breakpoints(process["pid"]), [])

    def test_a_touch_inside_a_system_call_has_kernel_frames(self):
        _, process = self.run_touches("touches")
        site = max(process.sites("read_into", "pages"), key=lambda site: site["resident_bytes"])
        self.assertEqual(site["stack"][0]["kind"], "kernel")
        self.assertIn("main", site.functions)

    def test_a_static_stripped_program(self):
        _, process = self.run_touches("touches-static")
        sizes = [site["resident_bytes"] for site in process.sites(kind="pages")]
        for megabytes in 5, 12, 8, 3:
            self.assertIn(megabytes * MB, sizes)
        self.assert_near(figure(process, "touches-static"), sum(PLANTED.values()) * MB, 2)

    def test_go(self):
        _, process = self.run_touches("touches-go")
        sites = process.sites("main.hoard", kind="pages")
        # Under the call, the runtime touches its own tables too.
        own = sum(site["resident_bytes"] for site in sites if site.functions[0] == "main.hoard")
        self.assert_near(own, 128 * MB, 2)

    def test_pages_stay_as_estimates_once_the_level_is_raised(self):
        tracer, before = self.run_touches("touches")
        self.assertEqual(self.nmt_bpf("ctl", "-p", before["pid"], "level=detail").returncode, 0)
        process = tracer.process()
        self.assertEqual(resident(process, "plain"), 5 * MB)
        self.assertTrue(all(site["estimated"] for site in process.sites(kind="pages")))
        self.assert_adds_up(process)

    def test_blocks_stay_as_estimates_once_the_level_is_lowered(self):
        tracer, before = self.run_touches("touches", "detail")
        self.assertFalse(before.site("through_malloc")["estimated"])
        self.assertEqual(self.nmt_bpf("ctl", "-p", before["pid"], "level=minimal").returncode, 0)
        process = tracer.process()
        self.assertEqual(process.live("through_malloc"), (10240 * 1016, 10240))
        self.assertTrue(process.site("through_malloc")["estimated"])
        self.assert_adds_up(process)
