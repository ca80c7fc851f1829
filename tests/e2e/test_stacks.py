"""Stacks and their names, in programs without frame pointers."""

import shutil
from pathlib import Path

from support import ROOT, TestCase, also_on_guests, proc, program

# The size of each block of stacks.c, and its callers that are not in the C library.
WHOLE_STACKS = {
    1001: ["inner", "outer", "inlining", "main", "_start"],
    2002: ["leaf", "handler", "interrupted", "main", "_start"],
    4004: ["leaf", "with_alloca", "main", "_start"],
    6006: ["leaf", *["recurse"] * 50, "main", "_start"],
    9009: ["leaf", "thread_body"],
}
STACKS_THAT_MAY_BE_CUT = {
    3003: ["leaf", "handler", "interrupted", "main", "_start"],
    5005: ["leaf", "with_alloca", "main", "_start"],
    7007: ["leaf", *["recurse"] * 1000, "main", "_start"],
    8008: ["leaf", "coroutine"],
}


def own_functions(site, module="stacks"):
    return [frame["function"] for frame in site["stack"] if frame["module"] == module]


class Stacks(TestCase):
    @also_on_guests
    def test_a_stack_is_right_or_marked_as_cut(self):
        target = self.start("stacks")
        tracer = self.attach(target)
        for rounds in 1, 2, 3:
            target.step()
            sites = tracer.process().sites()
            for size, expected in (WHOLE_STACKS | STACKS_THAT_MAY_BE_CUT).items():
                with self.subTest(size=size, rounds=rounds):
                    found = [s for s in sites if s.live[0] == size * s.live[1] > 0]
                    self.assertEqual(sum(site.live[1] for site in found), rounds)
                    for site in found:
                        self.check_stack(site, expected, may_be_cut=size not in WHOLE_STACKS)
                    if size in WHOLE_STACKS:
                        self.assertEqual(len(found), 1, found)

    def check_stack(self, site, expected, may_be_cut):
        actual = own_functions(site)
        if may_be_cut and not site["stack_complete"]:
            expected = expected[: max(len(actual), 2)]
        else:
            self.assertTrue(site["stack_complete"], site)
        self.assertEqual(actual, expected)

    def test_a_line_is_that_of_the_call(self):
        target = self.start("stacks")
        tracer = self.attach(target)
        target.step()
        source = (ROOT / "tests/programs/stacks.c").read_text().splitlines()
        frames = tracer.process().site("inlining")["stack"][:4]
        self.assertEqual([frame["inlined"] for frame in frames], [True, True, False, False])
        for frame in frames:
            self.assertEqual(Path(frame["file"]).name, "stacks.c")
            self.assertIn(f"/* line of {frame['function']} */", source[frame["line"] - 1])

    def test_the_caller_of_operator_new_is_named(self):
        target = self.start("throwing")
        tracer = self.attach(target)
        target.step()
        process = tracer.process()
        for size, caller in (4, r"^shop::f\b"), (4008, r"^shop::Basket::fill\b"):
            site = process.site_of_size(size)
            self.assertEqual((site.total, site["category"]), ((size, 1), "throwing"))
            self.assertRegex(site.functions[site.functions.index("main") - 1], caller)
        # f ends in a jump, so it is not on the stack.
        (frame,) = [f for f in process.site_of_size(4)["stack"] if f["function"] == "shop::f"]
        source = (ROOT / "tests/programs/throwing.cc").read_text().splitlines()
        self.assertIn("return new int;", source[frame["line"] - 1])

    @also_on_guests
    def test_a_stack_runs_past_a_pending_return_probe(self):
        target = self.start("nested_calls")
        tracer = self.attach(target, "--pool", "pool_take,pool_give")
        for rounds in 1, 2:
            target.step()
            process = tracer.process()
            self.assertEqual(process.site_of_size(rounds * 1001).functions[0], "pool_user")
            for size, kind in (2001, "malloc"), (196608, "mmap"):
                site = process.site_of_size(rounds * size, kind)
                expected = ["pool_take", "pool_user", "main", "_start"]
                self.assertEqual(own_functions(site, "nested_calls"), expected)
                self.assertTrue(site["stack_complete"])

    def test_a_stripped_program_gets_no_wrong_names(self):
        stripped = self.directory / "stripped"
        self.assertEqual(self.run_command("strip", "-o", stripped, program("leak")).returncode, 0)
        target = self.start(stripped)
        tracer = self.attach(target)
        target.step()
        site = tracer.process().site_of_size(10010)
        self.assertEqual(own_functions(site, "stripped"), [None, None, None])
        self.assertTrue(site["stack_complete"])


class Libraries(TestCase):
    def check_plugin(self, process, name, live):
        site = process.site(f"{name}_leak")
        self.assertEqual((site.live, site["category"]), (live, f"lib{name}.so"))
        self.assertEqual(site.functions[:4], [f"{name}_leak", "plugin_run", "use_plugin", "main"])
        self.assertEqual(site["stack"][0]["module"], f"lib{name}.so")
        self.assertTrue(site["stack_complete"])

    def swap_plugins(self, pace):
        libraries = [program("libapple.so"), program("libberry.so")] * 3
        target = self.start("plugin_host", pace, *libraries)
        tracer = self.attach(target)
        while (reached := target.step()).name != "done":
            tracer.report()
        self.assertEqual(reached["moves"], 0, "the libraries should have shared one address")
        process = tracer.process()
        self.check_plugin(process, "apple", (3003, 3))
        self.check_plugin(process, "berry", (6006, 3))

    def test_libraries_at_one_address_keep_their_own_names(self):
        self.swap_plugins("pause")

    @also_on_guests
    def test_libraries_that_are_closed_at_once_keep_their_own_names(self):
        self.swap_plugins("hurry")

    def test_a_library_unlinked_before_the_attach(self):
        library = Path(shutil.copy(program("libapple.so"), self.directory))
        target = self.start("plugin_host", "pause", library)
        target.step("loaded")
        library.unlink()
        tracer = self.attach(target)
        target.step("ran")
        self.check_plugin(tracer.process(), "apple", (1001, 1))

    def test_a_library_replaced_while_traced(self):
        library = Path(shutil.copy(program("libapple.so"), self.directory))
        target = self.start("plugin_host", "pause", library)
        tracer = self.attach(target)
        target.step("loaded")
        library.unlink()
        shutil.copy(program("libberry.so"), library)
        target.step("ran")
        self.check_plugin(tracer.process(), "apple", (1001, 1))


class Containers(TestCase):
    @also_on_guests
    def test_a_process_in_its_own_namespaces_on_overlayfs(self):
        script = """cd "$1" && mount -t tmpfs tmpfs . && cd "$1" && mkdir image upper work root &&
            cp "$2" image/contained &&
            cp --parents $(ldd "$2" | grep -o '/[^ ]*') image &&
            mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work overlay root &&
            cd root && mkdir old && pivot_root . old && exec /contained"""
        unshare = "/usr/bin/unshare --mount --pid --fork --kill-child".split()
        target = self.start(*unshare, "sh", "-c", script, "sh", self.directory, program("leak"))
        (pid,) = proc.children(target.child.pid)
        tracer = self.trace("-p", pid)
        target.step()
        process = tracer.process(pid)
        self.assertEqual(process["inner_pid"], 1)
        site = process.site("leak")
        self.assertEqual((site.live, site["category"]), ((10010, 10), "contained"))
        self.assertTrue(site["stack_complete"])
