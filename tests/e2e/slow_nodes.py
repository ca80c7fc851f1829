"""The DaemonSet's container and the systemd unit, at work on a whole machine: a guest."""

import shutil
import time
import unittest

from support import BUILD, ROOT, TestCase, guest_only, wait_until
from support.pod import MEMORY_LIMIT, Pod, manifest
from support.web import Web, read_samples


@guest_only
class Nodes(TestCase):
    def wait_for_the_leak(self, address):
        def look():
            time.sleep(1)
            try:
                probed = read_samples(address, "process_info", level="detail")
                sites = read_samples(address, "site_growth_bytes_per_second") if probed else []
            except ConnectionRefusedError:
                return []
            return [site for site in sites if site.labels["site"].startswith("touched (crowd.c:")]

        return wait_until(look, "the leak's site was served")[0].labels

    def test_the_daemon_set_finds_a_leak_in_another_pod(self):
        web = Web(Pod(self, manifest("daemonset")).start_tracer())
        application = Pod(self, manifest("sidecar")).start_application("crowd", "8")
        labels = self.wait_for_the_leak(web.address)
        self.assertEqual(labels["container_id"], application.container[:12])
        self.assertEqual(web.value("cgroup_limit_bytes", pid=labels["pid"]), MEMORY_LIMIT)
        web.tracer.stop()

    def test_the_unit_finds_a_leak_under_systemd(self):
        """systemd is the first process of a pid namespace, and runs only these two units."""
        units = self.directory / "units"
        shutil.copytree(ROOT / "deploy/systemd", units)
        (units / "service.d").mkdir()
        (units / "service.d/alone.conf").write_text(
            "[Unit]\nDefaultDependencies=no\n"
            f"[Service]\nExecSearchPath={BUILD}:/usr/bin:/bin\n"
            "StandardOutput=append:/run/units.log\nStandardError=inherit\n"
        )
        (units / "crowd.service").write_text(
            "[Unit]\nWants=nmt-bpf.service\n"
            "[Service]\nExecStart=/bin/sh -c 'sleep infinity | "
            f"setpriv --reuid 1000 {BUILD}/tests/programs/crowd 8'\n"
        )
        script = "mount -t tmpfs tmpfs /var/lib && exec /lib/systemd/systemd --unit=crowd.service"
        self.addCleanup(lambda: print(self.run_command("cat", "/run/units.log").stdout))
        self.spawn(
            *"unshare --pid --fork --kill-child --mount-proc sh -c".split(),
            script,
            env={"SYSTEMD_UNIT_PATH": units, "container": "test"},
        )
        self.assertEqual(self.wait_for_the_leak("127.0.0.1:9464")["process"], "crowd")


if __name__ == "__main__":
    unittest.main(verbosity=2, buffer=True)
