"""Any allocator is found with no flag, and counted exactly."""

import shutil
import subprocess

import test_counting
from support import TestCase, also_on_guests, program, wait_until

LIBRARIES = {
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}


def fixture(name):
    return program("allocators") / name


def preloading(allocator):
    return {"LD_PRELOAD": LIBRARIES[allocator]}


class CountingMusl(test_counting.CountingCases, TestCase):
    suffix = "-musl"


class CountingJemalloc(test_counting.CountingCases, TestCase):
    env = preloading("jemalloc")


class CountingTcmalloc(test_counting.CountingCases, TestCase):
    env = preloading("tcmalloc")


class CountingMimalloc(test_counting.CountingCases, TestCase):
    env = preloading("mimalloc")


class AllocatorCase(TestCase):
    def watch(self, name, *arguments, options=(), env=None):
        """The report after a program's first step, which it must survive."""
        self.target = self.start(name, *arguments, env=env or {})
        self.tracer = self.attach(self.target, *options)
        self.target.step()
        process = self.tracer.process()
        self.assertEqual(process["lost_events"], 0)
        self.assertEqual(process["statistics"]["missed_frees"], 0)
        return process


class OperatorCases:
    """C++'s new and delete, which under most allocators never reach malloc."""

    name = "operators"
    env = {}

    def test_every_form(self):
        process = self.watch(fixture(self.name), "forms", env=self.env)
        forms = [
            (f"{shape}{aligned}{nothrow}", 2 if nothrow else 3)
            for aligned in ("", "_aligned")
            for nothrow in ("", "_nothrow")
            for shape in ("single", "array")
        ]
        for number, (function, calls) in enumerate(forms, 1):
            with self.subTest(function):
                self.assertEqual(process.live(function), (256 * number, 1))
                self.assertEqual(process.total(function), (256 * number * calls, calls))
        huge = process.site("huge", kind=None)
        self.assertEqual((huge.live, huge["allocator"]), ((4 << 20, 1), self.allocator))
        self.assertEqual(process["statistics"]["unknown_frees"], 0)

    def test_fast_and_slow_paths(self):
        process = self.watch(fixture(self.name), "many", env=self.env)
        self.assertEqual(process.total(), (24 * 6000, 6000))
        self.assertEqual(process.live("small"), (24 * 10, 10))
        self.assertTrue(all(site["stack_complete"] for site in process.sites()))

    def test_bad_alloc(self):
        process = self.watch(fixture(self.name), "failures", env=self.env)
        self.assertEqual(process.live("single"), (256 * 100, 100))
        # In a static program, libgcc sorts its tables at the first throw.
        self.assertEqual(process.live()[1], 100 + process.live("_Unwind_Find_FDE")[1])
        self.assertEqual(self.target.finish(), 0)


class OperatorsGlibc(OperatorCases, AllocatorCase):
    allocator = "glibc"


class OperatorsStaticGlibc(OperatorCases, AllocatorCase):
    allocator, name = "glibc", "operators-static"


@also_on_guests
class OperatorsJemalloc(OperatorCases, AllocatorCase):
    allocator, env = "jemalloc", preloading("jemalloc")


class OperatorsStaticJemalloc(OperatorCases, AllocatorCase):
    allocator, name = "jemalloc", "operators-jemalloc"


class OperatorsTcmalloc(OperatorCases, AllocatorCase):
    allocator, env = "tcmalloc", preloading("tcmalloc")


class OperatorsStaticTcmalloc(OperatorCases, AllocatorCase):
    allocator, name = "tcmalloc", "operators-tcmalloc"


class OperatorsMimalloc(OperatorCases, AllocatorCase):
    allocator, env = "mimalloc", preloading("mimalloc")

    def test_bad_alloc(self):
        self.skipTest("Debian builds mimalloc as C, so its new aborts where it should throw")


class Finding(AllocatorCase):
    def test_jemalloc_behind_a_prefix_beside_glibc(self):
        sizes = dict(standard=2002, extended=3003, moved=40004, resized=5120)
        for prefix in "je_", "_rjem_":
            with self.subTest(prefix):
                process = self.watch(fixture("prefixed-" + prefix))
                self.assertCountEqual(process["allocators"], ["glibc", "jemalloc"])
                self.assertEqual(process.site("from_libc")["allocator"], "glibc")
                for function, size in sizes.items():
                    self.assertEqual(process.live(function), (size, 1), function)
                self.assertEqual(process.site("standard")["allocator"], "jemalloc")
                self.assertEqual(process.total("freed"), (700, 3))
                self.assertEqual(process.live(), (1001 + sum(sizes.values()), 5))

    def test_an_allocator_that_arrives_by_dlopen(self):
        self.watch(fixture("late"), LIBRARIES["mimalloc"], "mi_malloc", "mi_free")
        wait_until(lambda: "mimalloc" in self.tracer.process()["allocators"], "it was found")
        self.target.step("allocated")
        process = self.tracer.process()
        self.assertEqual(process.live("from_libc"), (1001, 1))
        self.assertEqual(process.live("from_loaded"), (2002, 1))
        self.assertEqual({site["allocator"] for site in process.sites("from_loaded")}, {"mimalloc"})

    def test_a_launched_command_with_a_preloaded_allocator(self):
        for allocator, library in LIBRARIES.items():
            with self.subTest(allocator):
                target, tracer = self.launch(
                    ["/usr/bin/env", f"LD_PRELOAD={library}", program("leak")]
                )
                target.step()
                site = tracer.process().site("leak")
                self.assertEqual((site.live, site["allocator"]), ((10010, 10), allocator))

    def test_an_unknown_allocator_with_only_malloc_and_free(self):
        process = self.watch("leak", env={"LD_PRELOAD": fixture("libbump.so")})
        site = process.site("leak")
        self.assertEqual((site.live, site["allocator"]), ((10010, 10), "libbump.so"))
        self.assertEqual(process.site("churn").live, (0, 0))

    def test_the_user_names_the_file(self):
        library = fixture("libbump-no-free.so")
        for options, live in ((), (0, 0)), (("-O", library), (2002 * 2, 2)):
            with self.subTest(options=options):
                target = self.start(fixture("late"), library, "malloc", "ignore")
                target.step("loaded")
                tracer = self.attach(target, *options)
                target.step("allocated")
                self.assertEqual(tracer.process().live("from_loaded"), live)

    def test_a_name_that_matches_nothing_gets_a_warning(self):
        target = self.start(fixture("odd"), "pool")
        wrong = "-O", "nothing.so", "--symbols-prefix", "no_", "--pool", "no_get,no_put"
        right = "-O", "c", "--symbols-prefix", "loop_", "--pool", "pool_get:2,pool_put:2"
        warnings = self.nmt_bpf("-p", target.pid, "-d", "0.1", *wrong).stderr
        for name in "-O: .*nothing.so", "--symbols-prefix: .*no_malloc", "--pool: .*no_get":
            self.assertRegex(warnings, name)
        self.assertNotIn("nmt-bpf:", self.nmt_bpf("-p", target.pid, "-d", "0.1", *right).stderr)

    @also_on_guests
    def test_awkward_openings(self):
        for name, size in ("call_first", 1001), ("loop", 1):
            with self.subTest(name):
                options = "--symbols-prefix", name + "_"
                process = self.watch(fixture("odd"), "shapes", options=options)
                self.assertEqual(process.site(name).total, (10 * size, 10))
                self.assertEqual(process.live(), (3 * size, 3))
                self.assertEqual(process["statistics"]["unknown_frees"], 0)
                self.assertEqual(self.target.finish(), 0)

    def test_a_pool_is_counted_apart_from_the_block_that_holds_it(self):
        for name in "odd", "odd-musl-static":
            with self.subTest(name):
                options = "--pool", "pool_get:2,pool_put:2"
                process = self.watch(fixture(name), "pool", options=options)
                pieces = process.site_of_size(4 * 303)
                self.assertEqual(pieces.total, (10 * 303, 10))
                self.assertEqual((pieces["allocator"], pieces["pooled"]), ("pool_get", True))
                self.assertEqual(pieces.functions[0], "from_pool")
                self.assertFalse(process.site_of_size(70007)["pooled"])

    def test_libc_replaced_on_disk(self):
        library = self.directory / "libc.so.6"
        shutil.copy("/lib/x86_64-linux-gnu/libc.so.6", library)
        target = self.start("leak", env={"LD_LIBRARY_PATH": self.directory})
        library.unlink()
        shutil.copy(fixture("libbump.so"), library)
        tracer = self.attach(target)
        target.step()
        site = tracer.process().site("leak")
        self.assertEqual((site.live, site["allocator"]), ((10010, 10), "glibc"))
        self.assertIn("__libc_start_main", " ".join(site.functions))


class Languages(AllocatorCase):
    def test_rust(self):
        process = self.watch(fixture("aligned"))
        for function, size in ("over_aligned", 12288), ("grown", 3 * 12288), ("zeroed", 7007):
            self.assertEqual(process.live("aligned::" + function), (size, 1), function)

    def test_go_that_calls_malloc(self):
        process = self.watch(fixture("cgo"))
        self.assertEqual(process.live("from_c"), (100 * 1001, 100))
        self.assertEqual(self.target.finish(), 0)

    def test_go_without_malloc(self):
        target = self.start(fixture("go"))
        result = self.nmt_bpf("-p", target.pid, "-d", "1")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "Go program.*--level minimal")
        target.step("ready")


def jemalloc_size_class(size):
    """Debian's jemalloc has four classes to each doubling, at least 16 bytes apart."""
    step = 8 if size <= 8 else max(16, 1 << max((size - 1).bit_length() - 3, 0))
    return -(-size // step) * step


class Redis(TestCase):
    def ask(self, *command):
        arguments = ["redis-cli", "-s", self.socket, *command]
        return subprocess.run(arguments, capture_output=True, text=True).stdout

    def used_memory(self):
        return int(self.ask("info", "memory").partition("used_memory:")[2].split()[0])

    def test_live_bytes_follow_used_memory(self):
        self.socket = self.directory / "redis.sock"
        options = "--port", 0, "--unixsocket", self.socket, "--save", "", "--dir", self.directory
        server = self.spawn("redis-server", *options)
        wait_until(lambda: "PONG" in self.ask("ping"), "redis answered")
        tracer = self.attach(server)
        before = self.used_memory()
        load = "-t", "set,lpush,hset", "-n", 10000, "-r", 1000000, "-d", 200, "-P", 16, "-q"
        self.assertEqual(
            self.run_command("redis-benchmark", "-s", self.socket, *load).returncode, 0
        )
        change = self.used_memory() - before

        process = tracer.process()
        self.assertEqual(process["lost_events"], 0)
        # A site's blocks are nearly all of one size here, so their mean gives the class.
        sizes = [site.live for site in process.sites() if site["live_count"]]
        live = sum(jemalloc_size_class(-(-size // count)) * count for size, count in sizes)
        self.assertGreater(change, 5 << 20)
        self.assertAlmostEqual(live / change, 1, delta=0.05)
        top = max(process.sites(), key=lambda site: site["live_bytes"])
        self.assertEqual((top["allocator"], top["stack_complete"]), ("jemalloc", True))
        self.assertIn("aeMain", top.functions)
