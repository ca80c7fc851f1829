"""The static binary, the image and the files in deploy/. `make test-deploy` has slower ones."""

import shutil

from support import BUILD, ROOT, TestCase, guest_only, wait_until
from support.pod import MEMORY_LIMIT, Pod, manifest, read_image
from support.tracer import Tracer
from support.web import Web

STATIC = BUILD / "nmt-bpf-static"


class Static(TestCase):
    def test_it_needs_no_library_and_gives_names_and_lines(self):
        target = self.start("leak")
        child = self.spawn(STATIC, "-p", target.pid, "--format=json", "-i", "2h")
        tracer = Tracer(child, child.stdout)
        planted = target.step()
        site = tracer.process().site("leak")
        self.assertEqual(site.live, (planted["bytes"], planted["blocks"]))
        self.assertEqual((site["stack"][0]["function"], site["stack"][0]["line"]), ("leak", 6))
        # Only libc's separate debug file, which is compressed, has this name.
        self.assertIn("__libc_start_call_main", site.functions)
        headers = self.run_command("readelf", "--segments", "--dynamic", STATIC).stdout
        self.assertIn("LOAD", headers)
        self.assertNotRegex(headers, "INTERP|NEEDED")

    def test_the_image_holds_just_that(self):
        settings, (layer,) = read_image()
        self.assertEqual((settings["Entrypoint"], layer.getnames()), (["/nmt-bpf"], ["nmt-bpf"]))


class Systemd(TestCase):
    def test_the_unit_is_valid(self):
        unit = self.directory / "nmt-bpf.service"
        text = (ROOT / "deploy/systemd" / unit.name).read_text()
        unit.write_text(text.replace("ExecStart=", f"ExecStart={BUILD}/"))
        done = self.run_command("systemd-analyze", "verify", unit)
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))


@guest_only
class Sidecar(TestCase):
    def assert_names_the_leak(self, web, application, name):
        target = application.target
        web.tracer.wait_for(target.pid, name)
        planted = target.step()
        process = web.tracer.process(target.pid)
        site = process.site("leak")
        self.assertEqual(site.live, (planted["bytes"], planted["blocks"]))
        self.assertEqual((site["stack"][0]["module"], site["stack"][0]["line"]), (name, 6))
        self.assertGreater(site["resident_bytes"], 0)
        self.assertEqual([note for note in process["notes"] if "could not" in note], [])

        own = {"pid": target.pid, "container_id": application.container[:12]}
        limit = wait_until(lambda: web.value("cgroup_limit_bytes", **own), "it was served")
        self.assertEqual(limit, MEMORY_LIMIT)

    def test_the_image_names_a_leak_before_and_after_a_restart(self):
        pod = Pod(self, manifest("sidecar"))
        first = pod.start_application("leak-musl")
        web = Web(pod.start_tracer())
        self.assert_names_the_leak(web, first, "leak-musl")

        first.target.finish()
        shutil.rmtree(first.root)
        self.assert_names_the_leak(web, pod.start_application("leak"), "leak")
        self.assertEqual(web.samples(pid=first.target.pid), [])
        web.tracer.stop()
