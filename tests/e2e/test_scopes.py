"""--cgroup, --container and --sidecar, on groups that hold only what a test starts."""

import os
import secrets
import shutil
import signal
import subprocess

from support import NMT_BPF, TestCase, also_on_guests, proc, program, wait_until
from support.cgroups import Cgroup
from support.memory import MB, rss
from support.target import Target
from support.tracer import Tracer

NOBODY = 65534


def watched(report):
    return {row["pid"]: row for row in report["scope"]["watched"]}


def running(report):
    return {process["pid"] for process in report.processes if not process["exited"]}


class ScopeCase(TestCase):
    def assert_traces(self, tracer, target, outer_pid=None):
        """For a `leak` program: once its probes are in, one step is counted exactly."""
        wait_until(lambda: proc.breakpoints(outer_pid or target.pid), "it had probes")
        tracer.wait_for(target.pid, "leak")
        before = tracer.process(target.pid).live("leak")
        target.step("leaked")
        process = tracer.process(target.pid)
        self.assertEqual(process.live("leak"), (before[0] + 10010, before[1] + 10))
        return process

    def assert_untouched(self, tracer, target):
        target.step("leaked")
        report = tracer.report()
        self.assertNotIn(target.pid, [process["pid"] for process in report.processes])
        self.assertNotIn(target.pid, watched(report))
        self.assertEqual(proc.breakpoints(target.pid), [])


class Cgroups(ScopeCase):
    @also_on_guests
    def test_traces_those_there_now_and_later_and_no_other(self):
        group = Cgroup(self)
        early, outsider = group.child("a").start("leak"), self.start("leak")
        tracer = self.trace("--cgroup", group.path)
        early.step()
        self.assertEqual(tracer.process(early.pid).live("leak"), (10010, 10))
        self.assert_traces(tracer, group.child("b").child("c").start("leak"))
        self.assert_untouched(tracer, outsider)

    def test_a_process_that_moves_in_out_and_in_again(self):
        top = Cgroup(self)
        inside, outside = top.child("in"), top.child("out")
        target = outside.start("leak")
        tracer = self.trace("--cgroup", inside.directory)
        for _ in range(2):
            inside.adopt(target.pid)
            self.assertEqual(self.assert_traces(tracer, target).live("leak"), (10010, 10))
            outside.adopt(target.pid)
            wait_until(lambda: not proc.breakpoints(target.pid), "its probes were out")
            self.assert_untouched(tracer, target)

    def test_outlives_its_processes_and_the_group_itself(self):
        group = Cgroup(self)
        first = group.start("leak")
        tracer = self.trace("--cgroup", group.path)
        first.step()
        first.finish()
        group.remove()
        wait_until(lambda: tracer.report()["scope"]["gone"], "the group was missed")
        group.directory.mkdir()
        self.assert_traces(tracer, group.start("leak"))
        self.assertTrue(tracer.process(first.pid)["exited"])
        self.assertEqual(tracer.process(first.pid).live("leak"), (20020, 20))
        tracer.stop()

    def test_never_traces_itself_or_another_tracer(self):
        group = Cgroup(self)
        target = group.start("leak")
        command = group.command(NMT_BPF, "--cgroup", group.path, "--format", "json", "-i", "2h")
        tracers = [Tracer(child := self.spawn(*command), child.stdout) for _ in range(2)]
        for tracer in tracers:
            self.assert_traces(tracer, target)
            self.assertEqual(set(watched(tracer.report())), {target.pid})
            self.assertEqual(proc.breakpoints(tracer.pid), [])

    def test_a_program_without_an_allocator_stops_nothing(self):
        group = Cgroup(self)
        bare, target = group.start("no_allocator"), group.start("leak")
        tracer = self.trace("--cgroup", group.path)
        self.assert_traces(tracer, target)
        self.assertIn("no allocator found", " ".join(tracer.process(bare.child.pid)["notes"]))

    def test_comm_and_uid_narrow_it(self):
        group = Cgroup(self)
        self.directory.chmod(0o755)
        leak = shutil.copy(program("leak"), self.directory)
        other = shutil.copy(leak, self.directory / "a-name-of-over-fifteen-letters")
        as_nobody = ["/usr/bin/setpriv", f"--reuid={NOBODY}"]
        chosen = group.start(*as_nobody, leak)
        wrong_name, wrong_user = group.start(*as_nobody, other), group.start(leak)
        tracer = self.trace("--cgroup", group.path, "--comm", "x, le?k*", "--uid", "nobody")
        self.assert_traces(tracer, chosen)
        self.assert_untouched(tracer, wrong_name)
        self.assert_untouched(tracer, wrong_user)
        by_long_name = self.trace("--cgroup", group.path, "--comm", other.name)
        self.assertEqual(running(by_long_name.report()), {wrong_name.pid})

    @also_on_guests
    def test_shows_the_kernels_account_beside_ours(self):
        group = Cgroup(self)
        group.limit(300 * MB)
        target = group.child("app").start("charges", self.directory / "file")
        tracer = self.trace("--cgroup", group.path, "--level", "minimal", "-f", self.text_file)
        planted = target.step("charged")
        kind = subprocess.check_output(["stat", "-fc%T", self.directory], text=True)
        if kind.strip() == "tmpfs":
            planted["shared"] += planted["cached"]
            planted["cached"] = 0
        expected = {
            "anonymous_bytes": planted["anonymous"],
            "shared_bytes": planted["shared"],
            "page_cache_bytes": planted["cached"],
            "kernel_bytes": planted["kernel"],
        }

        def account():
            (row,) = tracer.report()["scope"]["cgroups"]
            return row

        # The kernel gathers its per-CPU counts every two seconds.
        wait_until(lambda: account()["page_cache_bytes"] > planted["cached"] - MB, "it was counted")
        row = account()
        for name, size in expected.items():
            self.assertAlmostEqual(row[name], size + MB, delta=2 * MB, msg=name)
        self.assertAlmostEqual(row["charged_bytes"], sum(row[n] for n in expected), delta=2 * MB)
        self.assertEqual((row["path"], row["limit_bytes"]), (group.path, 300 * MB))
        kept = row["charged_bytes"] - row["page_cache_bytes"]
        self.assertAlmostEqual(row["room_bytes"], 300 * MB - kept, delta=2 * MB)
        self.assertEqual((row["processes"], row["rss_bytes"]), (1, rss(target.pid)))
        tracer.stop()
        self.assertRegex(self.text_file.read_text(), r"Limit +Room\nnmt-\d+ .* 23 MB .* 300 MB ")

    @property
    def text_file(self):
        return self.directory / "report.txt"

    def test_a_missing_group_is_named(self):
        for path in "/no/such/group", self.directory:
            result = self.nmt_bpf("--cgroup", path)
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"there is no cgroup {path}", result.stderr)


class Containers(ScopeCase):
    def test_the_start_of_an_id_finds_it_and_not_its_monitor(self):
        top, id = Cgroup(self), secrets.token_hex(32)
        monitor = top.child(f"libpod-conmon-{id}.scope").start("leak")
        target = top.child(f"libpod-{id}.scope").child("container").start("leak")
        tracer = self.trace("--container", id[:16].upper())
        self.assertEqual(self.assert_traces(tracer, target)["container"], id)
        self.assertEqual(tracer.report()["scope"]["title"], f"container {id[:12]}")
        self.assert_untouched(tracer, monitor)

    def test_an_id_that_fits_two_or_none(self):
        top, start = Cgroup(self), secrets.token_hex(16)
        ids = [start + digit * 32 for digit in "01"]
        for id in ids:
            top.child(f"docker-{id}.scope")
        result = self.nmt_bpf("--container", start)
        self.assertEqual(result.returncode, 1)
        self.assertTrue(all(id in result.stderr for id in ids), result.stderr)
        result = self.nmt_bpf("--container", start + "2")
        self.assertEqual(result.returncode, 1)
        self.assertIn("no running container has an id", result.stderr)


def only_child(child):
    (pid,) = wait_until(lambda: proc.children(child.pid), f"{child.argv[0]} forked")
    return pid


class Sidecars(ScopeCase):
    def start_pod(self):
        """Returns the start of a command line that runs in its pid namespace."""
        pod = ["unshare", "--pid", "--mount-proc", "--kill-child", program("leak")]
        self.first = Target(self.spawn(*pod))
        self.first_outer_pid = only_child(self.first.child)
        return ["nsenter", "--target", self.first_outer_pid, "--pid", "--mount"]

    def start_sidecar(self, *command):
        child = self.spawn(*command, NMT_BPF, "--sidecar", "--format", "json", "-i", "2h")
        tracer = Tracer(child, child.stdout)
        tracer.pid = only_child(child)
        child.signal = lambda number: os.kill(tracer.pid, number)
        return tracer

    @also_on_guests
    def test_traces_its_namespace_through_a_restart_and_nothing_else(self):
        enter, outsider = self.start_pod(), self.start("leak")
        tracer = self.start_sidecar(*enter)
        self.assertEqual(self.assert_traces(tracer, self.first, self.first_outer_pid)["pid"], 1)
        for _ in range(2):
            app = Target(self.spawn(*enter, program("leak")))
            self.assert_traces(tracer, app, only_child(app.child))
            self.assertEqual(running(tracer.report()), {1, app.pid})
            app.finish()
        self.assertEqual(proc.breakpoints(outsider.pid), [])
        self.assertEqual(proc.breakpoints(tracer.pid), [])
        tracer.stop(signal.SIGTERM)

    def test_reads_the_account_of_a_container_whose_cgroup_it_cannot_see(self):
        top, id = Cgroup(self), secrets.token_hex(32)
        ours, theirs = top.child("sidecar"), top.child(f"cri-containerd-{id}.scope")
        theirs.limit(77 * MB)
        enter = self.start_pod()
        kind = "cgroup2" if (theirs.directory / "memory.max").exists() else "cgroup -o memory"
        mount = f'umount -R /sys/fs/cgroup && mount -t {kind} none /sys/fs/cgroup && exec "$@"'
        confine = ["unshare", "--cgroup", "--mount", "sh", "-c", mount, "sh"]
        app = Target(self.spawn(*theirs.command(*enter, *confine, program("leak"))))
        report = self.start_sidecar(*ours.command(*enter, *confine)).report()
        self.assertEqual(report.process(app.pid)["container"], id)
        (row,) = [row for row in report["scope"]["cgroups"] if row["container"] == id]
        self.assertEqual((row["limit_bytes"], row["processes"]), (77 * MB, 1))

    def test_from_the_host_a_process_has_both_pids(self):
        group = Cgroup(self)
        self.start_pod()
        group.adopt(self.first_outer_pid)
        report = self.trace("--cgroup", group.path).report()
        self.assertEqual(report.process(self.first_outer_pid)["inner_pid"], 1)
        self.assertEqual(watched(report)[self.first_outer_pid]["inner_pid"], 1)
