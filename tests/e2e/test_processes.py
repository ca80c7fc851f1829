"""The life of a process: threads, children, exec and death."""

import os
import signal
from pathlib import Path

from support import TestCase, also_on_guests, guest_only, proc, program, wait_until


class Children(TestCase):
    def check_parent(self, target, tracer, child):
        os.kill(child, signal.SIGKILL)
        target.expect("done")
        parent = tracer.process(target.pid)
        self.assertEqual(parent.site("before").live, (3003, 1))
        self.assertEqual(parent.site("after").live, (4004, 1))
        self.assertEqual(parent.total(), (7007, 2))

    @also_on_guests
    def test_fork(self):
        target = self.start("lifecycle", "fork")
        tracer = self.attach(target, "--children")
        child = target.step("forked")["pid"]
        tracer.wait_for(child, "lifecycle")
        target.step("leaked")
        process = tracer.process(child)
        self.assertEqual(process.live("in_child"), (5005, 1))
        self.assertEqual(process.total(), (10010, 2))
        self.check_parent(target, tracer, child)

    def check_new_program(self, scenario):
        target = self.start("lifecycle", scenario, program("leak"))
        tracer = self.attach(target, "--children")
        child = target.step("ready")["pid"]
        tracer.wait_for(child, "leak")
        target.step("leaked")
        process = tracer.process(child)
        self.assertEqual(process.site("leak").live, (10010, 10))
        self.assertEqual(process.live(), (10010, 10))
        self.check_parent(target, tracer, child)

    def test_fork_and_exec(self):
        self.check_new_program("fork_exec")

    @also_on_guests
    def test_vfork(self):
        self.check_new_program("vfork")

    def test_posix_spawn(self):
        self.check_new_program("posix_spawn")

    @also_on_guests
    def test_an_untraced_child_is_not_left_trapping(self):
        target = self.start("lifecycle", "fork")
        tracer = self.attach(target)
        forked = target.step("forked")

        def traps(pid):
            entries = forked["malloc"], forked["free"]
            return [a for a in proc.breakpoints(pid) if any(0 <= a - e < 64 for e in entries)]

        def child_runs_freely():
            # The kernel may remove a breakpoint only when it is next hit.
            target.step("leaked")
            return not traps(forked["pid"])

        self.assertTrue(traps(target.pid))
        wait_until(child_runs_freely, "the child's breakpoints were gone")
        self.assertEqual([process["pid"] for process in tracer.report().processes], [target.pid])
        self.check_parent(target, tracer, forked["pid"])


class Exec(TestCase):
    def check_fresh_ledger(self, scenario):
        target = self.start("lifecycle", scenario, program("leak"))
        tracer = self.attach(target)
        self.assertEqual(target.step("ready")["pid"], target.pid)
        tracer.wait_for(target.pid, "leak")
        target.step("leaked")
        process = tracer.process(target.pid)
        self.assertEqual(process.site("leak").live, (10010, 10))
        self.assertEqual(process.live(), (10010, 10))

    def test_from_the_main_thread(self):
        self.check_fresh_ledger("exec")

    @also_on_guests
    def test_from_another_thread(self):
        self.check_fresh_ledger("thread_exec")

    def test_a_failure_keeps_the_ledger(self):
        target = self.start("lifecycle", "failed_exec")
        tracer = self.attach(target)
        target.step("done")
        self.assertEqual(tracer.process().live(), (7007, 2))


@also_on_guests
class MainThreadExits(TestCase):
    def check_survivor(self, target, tracer):
        before = tracer.process().live("after")[1]
        target.step("alone")
        process = tracer.process()
        self.assertEqual(process.live("after"), (4004 * (before + 1), before + 1))
        self.assertFalse(process["exited"])
        self.assertGreater(process["rss_bytes"], 0)
        target.child.signal(signal.SIGKILL)
        self.assertTrue(tracer.last_report().process()["exited"])

    def test_after_the_attach(self):
        target = self.start("lifecycle", "main_exits")
        tracer = self.attach(target)
        target.step("alone")
        wait_until(lambda: proc.status(target.pid)["State"][0] == "Z", "the main thread was gone")
        # The probes may have to be moved to another thread first.
        wait_until(lambda: target.step() and tracer.process().sites("after"), "probes fired")
        self.assertEqual(tracer.process().live("before"), (3003, 1))
        self.check_survivor(target, tracer)

    def test_before_the_attach(self):
        target = self.start("lifecycle", "main_exits")
        target.step("alone")
        wait_until(lambda: proc.status(target.pid)["State"][0] == "Z", "the main thread was gone")
        self.check_survivor(target, self.attach(target))


class SeveralProcesses(TestCase):
    def test_each_has_its_own_ledger(self):
        first, second, bystander = (self.start("leak") for _ in range(3))
        tracer = self.trace("-p", f"{first.pid},{second.pid}")
        for target in first, second, second, bystander:
            target.step()
        live = {process["pid"]: process.live() for process in tracer.report().processes}
        self.assertEqual(live, {first.pid: (10010, 10), second.pid: (20020, 20)})
        self.assertEqual(proc.breakpoints(bystander.pid), [])

    def test_tracing_ends_with_the_last_of_them(self):
        first, second = self.start("leak"), self.start("leak")
        tracer = self.trace("-p", f"{first.pid},{second.pid}")
        first.finish()
        second.step()
        self.assertEqual(tracer.process(second.pid).live(), (10010, 10))
        second.finish()
        self.assertEqual(tracer.last_report().process(second.pid).live(), (20020, 20))

    def test_two_tracers_share_one_process(self):
        target = self.start("leak")
        first, second = self.attach(target), self.attach(target)
        target.step()
        first.stop()
        target.step()
        self.assertEqual(first.last_report().process().site("leak").live, (10010, 10))
        self.assertEqual(second.process().site("leak").live, (20020, 20))

    @guest_only
    def test_a_reused_pid_is_not_traced(self):
        first, second = self.start("leak"), self.start("leak")
        tracer = self.trace("-p", f"{first.pid},{second.pid}")
        tracer.child.signal(signal.SIGSTOP)
        first.finish()
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
        stranger = self.start("blocks", 7, 7007, 7, 7007)
        self.assertEqual(stranger.pid, first.pid)
        stranger.step()
        tracer.child.signal(signal.SIGCONT)
        old = tracer.process(first.pid)
        self.assertEqual((old["name"], old["exited"], old.live()), ("leak", True, (10010, 10)))
        stranger.step()
        self.assertNotIn("blocks", [process["name"] for process in tracer.report().processes])
        self.assertEqual(proc.breakpoints(stranger.pid), [])


class OutOfMemory(TestCase):
    @guest_only
    def test_the_last_report_names_the_leak_that_killed_it(self):
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
        cgroup = Path("/sys/fs/cgroup/small")
        cgroup.mkdir()
        (cgroup / "memory.max").write_text("32M")
        target = self.start("blocks", 1000, 1000003)
        (cgroup / "cgroup.procs").write_text(str(target.pid))
        tracer = self.attach(target)
        self.assertEqual(target.finish(), -signal.SIGKILL)
        process = tracer.last_report().process()
        self.assertTrue(process["oom_killed"])
        size, count = process.site("take").live
        self.assertEqual(size, count * 1000003)
        self.assertIn(count, range(28, 36))
