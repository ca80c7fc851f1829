"""The HTML page, in Chromium."""

import tempfile
from pathlib import Path

from support import Report, TestCase
from support.browser import Browser
from support.recordings import FIXTURE, HOSTILE, altered, crowded, hunting

ROW = 21
WEIGHTS = {
    "live": "live_bytes",
    "resident": "resident_bytes",
    "blocks": "live_count",
    "allocated": "total_bytes",
    "allocations": "total_count",
}


class Html(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser(Path(cls.enterClassContext(tempfile.TemporaryDirectory())))
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.problems, [])

    def open(self, *options, recording=FIXTURE, theme="light"):
        """Returns the JSON of the same report."""
        page = self.directory / "report.html"
        done = self.nmt_bpf("report", recording, "--format", "json", "-f", page, *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.browser.open(page, theme)
        self.assertEqual(set(self.browser.requests), {page.as_uri()})
        return Report(done.stdout)

    def drawn(self, depth):
        return self.browser.evaluate(
            f"page.flame.rows[{depth}].map(({{branch}}) => [branch.frame.name, branch.now])"
        )

    def colour_of(self, name):
        """The red, green and blue on the canvas, at the top right of a frame's box."""
        return self.browser.evaluate(
            f"""page.flame.rows.flatMap((row, depth) => row
                .filter((box) => box.branch.frame.name === {name!r})
                .map((box) => [...page.flame.canvas.getContext("2d")
                    .getImageData(box.x + box.width - 4, depth * {ROW} + 2, 1, 1).data]))[0]"""
        )[:3]

    def test_every_figure_agrees_with_the_json(self):
        process = self.open().process()
        for weight, key in WEIGHTS.items():
            self.browser.click(f"#weight-{weight}")
            self.assertEqual(self.drawn(0), [["all", sum(site[key] for site in process["sites"])]])
        shown = self.browser.evaluate(
            """[...document.querySelectorAll("#categories tbody tr")].map((row) => row.cells[1])
                .map((cell) => Number(cell.title.replaceAll(",", "")))"""
        )
        self.assertCountEqual(shown, [each["resident_bytes"] for each in process["categories"]])
        self.assertEqual(self.browser.text("#conclusion"), process["conclusion"])
        self.assertIn("growing 11 MB/min", self.browser.text("#sites tbody tr"))
        self.assertIn("ffffffffff600000", self.browser.text("#map"))

    def test_options_set_where_it_starts(self):
        process = self.open("--ignore-free", "--hide-native").process()
        self.assertEqual(self.drawn(0), [["all", process.total(kind=None)[0]]])
        self.assertIn("Replies.compress", self.browser.text("#sites"))
        self.assertNotIn("deflateInit2_", self.browser.text("#sites"))

    def test_the_chart_follows_each_snapshot(self):
        self.open("--at", "15s")
        truth = [
            Report(self.nmt_bpf("report", FIXTURE, "--format", "json", "--at", at).stdout)
            for at in (5, 10, 15)
        ]
        totals = "page.series.times.map((t, i) => [t, sum(page.series.bands, (b) => b.values[i])])"
        self.assertEqual(
            self.browser.evaluate(totals),
            [[r["elapsed_seconds"], sum(p["rss_bytes"] for p in r.processes)] for r in truth],
        )
        self.browser.click("#chart", 60, 100)
        self.assertIn("at 5s", self.browser.text("#tooltip"))

        self.browser.evaluate("byId('process').selectedIndex = 2; byId('process').onchange()")
        self.assertEqual(self.browser.text("h1"), HOSTILE)
        self.assertEqual(self.drawn(0), [["all", truth[2].process(4243).live(kind=None)[0]]])

    def test_zoom_search_invert_sort_and_open(self):
        self.open()
        browser = self.browser
        browser.click("canvas", 20, 4.5 * ROW)
        self.assertIn("5.7 MB live under Replies.compress", browser.text("#flame-status"))
        self.assertEqual(browser.text("#sites-status"), "1 under Replies.compress")
        browser.press("Escape")
        self.assertEqual(browser.text("#sites-status"), "8")

        browser.press("/")
        browser.call("Input.insertText", text="REPLY")
        self.assertIn("616 KB live matching", browser.text("#flame-status"))
        self.assertIn("3 matching", browser.text("#sites-status"))
        browser.press("Escape")

        browser.click("#invert")
        self.assertEqual(
            self.drawn(1)[:3],
            [["libz.so.1+0x3f20", 6006000], ["do_mmap", 1 << 20], ["grow", 600600 + 25025]],
        )
        browser.click("#sites th:last-child")
        browser.click("#sites tbody tr")
        self.assertRegex(browser.text(".stack"), r"^grow server, io.h:7, inlined\nreply server")

    def test_hostile_names_stay_text(self):
        self.open()
        self.browser.click("#sites tbody tr:nth-child(4)")
        for part in "#notes", "#categories", "#sites", ".stack", "#map":
            self.assertIn(HOSTILE, self.browser.text(part))
        self.assertIn([f"[{HOSTILE} tid=77]", 66 * 6006], self.drawn(1))
        self.assertEqual(
            self.browser.evaluate("[typeof hacked, document.images.length]"), ["undefined", 0]
        )

    def test_a_scope_lists_who_is_watched_and_has_no_figures_until_one_is_traced(self):
        recording = hunting(self.directory)
        self.open(recording=recording)
        self.assertEqual(self.browser.text("h1"), "0 traced in this host")
        self.assertNotIn("0 B", self.browser.text("main"))
        self.assertEqual(
            self.browser.text("#watched tbody tr").split("\t"),
            ["8", HOSTILE, "3f2a9c41d0be", "5.0 MB", "+3.0 MB", "60 MB/min", "refused"],
        )
        self.assertEqual(
            self.browser.text("#accounts tbody tr").split("\t")[1:],
            ["5.0 MB", "10 MB", "4.0 MB", "3.0 MB", "2.0 MB", "1.0 MB", "", "43 MB"],
        )
        self.open("--at", "25s", recording=recording)
        self.assertRegex(self.browser.text("main"), r"(?s)idle\.service.*libz\.so\.1")

    def test_kinds_have_their_colours_in_both_themes(self):
        for theme in "light", "dark":
            self.open(theme=theme)
            strongest = [
                max(range(3), key=self.colour_of(name).__getitem__)
                for name in ("deflateInit2_", "Replies.compress", "do_mmap")
            ]
            self.assertEqual(strongest, [0, 1, 2])
            paper = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
            self.assertEqual(self.browser.evaluate(paper) < 128, theme == "dark")
        self.browser.click("#theme")
        self.assertGreater(self.browser.evaluate(paper), 128)

    def test_a_difference_is_red_where_it_grew_and_blue_where_it_shrank(self):
        self.open("--since", "peak")
        red, _, blue = self.colour_of("do_mmap")
        self.assertGreater(blue, red + 50)
        red, _, blue = self.colour_of("deflateInit2_")
        self.assertGreater(red, blue + 50)
        self.assertIn("\u221239 MB", self.browser.text("#sites tbody tr"))

    def test_50000_sites_draw_only_what_can_be_seen(self):
        process = self.open(recording=crowded(self.directory, 50_000)).process()
        self.assertEqual(self.drawn(0), [["all", process.live(kind=None)[0]]])
        self.assertLess(self.browser.evaluate("page.flame.rows.flat().length"), 5000)
        self.assertLess(self.browser.evaluate("document.querySelectorAll('*').length"), 1000)
        self.browser.press("/")
        self.browser.call("Input.insertText", text="crowd_49999")
        self.assertIn("49 KB live matching", self.browser.text("#flame-status"))

    def test_a_stack_deeper_than_a_canvas_scrolls(self):
        deep = f"UPDATE stacks SET frames = '[{','.join(['1'] * 5000)}]' WHERE id = 1"
        self.open(recording=altered(self.directory, deep))
        self.assertEqual(self.browser.evaluate("page.flame.rows.length"), 5001)
        self.assertLess(self.browser.evaluate("page.flame.canvas.height"), 1500)
        self.assertEqual(self.browser.evaluate("byId('flame').scrollHeight"), 5001 * ROW)
