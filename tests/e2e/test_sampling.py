"""--sample: estimates agree with what was planted, and what was freed is not live."""

import gzip
import json

from support import TestCase, also_on_guests, memory

# A margin is two standard deviations. At 2.5 margins, chance fails one check in a million.
# tests/unit/test_sampling.c shows how often a single margin holds.
MARGINS = 2.5


class Sampling(TestCase):
    def assertEstimates(self, site, figure, size, count):
        margin = site[f"{figure}_margin_bytes"]
        self.assertTrue(site["estimated"])
        self.assertTrue(0 < margin < size * count / 7, margin)
        self.assertAlmostEqual(site[f"{figure}_bytes"], size * count, delta=MARGINS * margin)
        self.assertAlmostEqual(site[f"{figure}_count"], count, delta=MARGINS * margin / size + 1)

    def test_leaks_of_small_and_of_large_blocks_weigh_the_same(self):
        target = self.start("sampled", "equal_leaks")
        tracer = self.attach(target, "--sample", "64k")
        target.step("done")
        process = tracer.process()
        self.assertEqual(process["sample_bytes"], 65536)
        for function, size in [("small_leak", 200), ("large_leak", 200_000)]:
            site = process.site(function)
            self.assertEstimates(site, "live", size, 40_000_000 // size)
            self.assertAlmostEqual(site["resident_bytes"] / site["live_bytes"], 1, delta=0.01)

        category = process.category("sampled")
        margin = MARGINS * category["malloc_margin_bytes"]
        self.assertAlmostEqual(category["resident_bytes"], 80_000_000, delta=margin)
        self.assertEqual(process["rss_bytes"], memory.rss(target.pid))
        self.assertFalse([note for note in process["notes"] if "no traced call" in note])
        # Of 200,200 calls, about 800 are sampled.
        self.assertLess(process["statistics"]["events"], 2500)

    def test_a_pattern_with_the_period_of_the_rate(self):
        target = self.start("sampled", "periodic")
        tracer = self.attach(target, "--sample", "16k")
        target.step("done")
        process = tracer.process()
        self.assertEstimates(process.site("most_of_a_period"), "total", 12288, 2000)
        self.assertEstimates(process.site("rest_of_a_period"), "live", 4096, 2000)
        self.assertEqual(process.live("most_of_a_period"), (0, 0))

    @also_on_guests
    def test_resized_and_freed_blocks_are_not_live(self):
        target = self.start("sampled", "resized")
        tracer = self.attach(target, "--sample", "16k")
        target.step("resized")
        process = tracer.process()
        self.assertEstimates(process.site("first_size"), "total", 3010, 4000)
        self.assertEqual(process.live("first_size"), (0, 0))
        self.assertEstimates(process.site("second_size"), "live", 9001, 4000)
        target.step("done")
        process = tracer.process()
        self.assertEqual(process.live(), (0, 0))
        self.assertEqual(process.site("second_size")["live_margin_bytes"], 0)
        self.assertEqual(process["statistics"]["unknown_frees"], 0)

    def test_more_live_samples_than_the_probes_can_list(self):
        target = self.start("blocks", 270_000, 101)
        tracer = self.attach(target, "--sample", "1", "--ring-size", "32M")
        target.step("allocated")
        self.assertEqual(tracer.process().live("take"), (270_000 * 101, 270_000))
        target.step("freed")
        self.assertEqual(tracer.process().live("take"), (0, 0))

    def test_every_format_of_a_recording_has_the_margin(self):
        recording, profile = self.directory / "run.nmt", self.directory / "run.pb.gz"
        target = self.start("sampled", "periodic")
        tracer = self.attach(target, "--sample", "16k", "-f", recording)
        target.step("done")
        tracer.stop()
        site = tracer.last_report().process().site("rest_of_a_period")
        margin = site["live_margin_bytes"]
        percent = f"±{-(-100 * margin // site['live_bytes'])}%"

        def replay(*options):
            return self.nmt_bpf("report", recording, *options).stdout

        replayed = json.loads(replay("--format", "json", "-f", profile))["processes"][0]
        self.assertEqual(replayed["sample_bytes"], 16384)
        self.assertIn(margin, [site["live_margin_bytes"] for site in replayed["sites"]])
        self.assertIn(f"{percent} in {site['live_count']:,} blocks", replay())
        self.assertIn(f", margin={margin}", replay("--format", "nmt", "--scale", "B"))
        self.assertIn(b"margin", gzip.decompress(profile.read_bytes()))
        replay("-f", self.directory / "run.html")
        self.assertIn(percent[1:], (self.directory / "run.html").read_text())
