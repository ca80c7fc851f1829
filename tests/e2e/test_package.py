"""What `make install` and `make deb` give works away from the source tree."""

import shutil

from support import BUILD, ROOT, TestCase, program
from support.tracer import Tracer

INSTALLED = {
    "bin/nmt-bpf",
    "share/man/man8/nmt-bpf.8",
    "share/bash-completion/completions/nmt-bpf",
    "share/zsh/site-functions/_nmt-bpf",
    "share/doc/nmt-bpf/docs/usage.md",
}


def files_in(tree):
    return {str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file()}


class Package(TestCase):
    def succeed(self, *argv, **options):
        done = self.run_command(*argv, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done

    def make(self, *arguments):
        """It must not rebuild the program under the other tests' feet."""
        keep = f"--old-file={BUILD / 'nmt-bpf'}"
        self.succeed(
            "env", "-u", "MAKEFLAGS", "make", "-C", ROOT, keep, f"BUILD={BUILD}", *arguments
        )

    def check_tracing(self, binary):
        """The source tree is hidden from it."""
        target = self.start(shutil.copy(program("leak"), self.directory))
        hiding = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs hidden "$0" && exec "$@"', ROOT
        page = self.directory / "report.html"
        arguments = "-p", target.pid, "--format", "json", "-i", "1h", "-f", page
        child = self.spawn(*hiding, binary, *arguments, cwd="/")
        tracer = Tracer(child, child.stdout)
        planted = target.step("leaked")
        site = tracer.process().site("leak")
        self.assertEqual(site.live, (planted["bytes"], planted["blocks"]))
        tracer.stop()
        self.assertIn("<script", page.read_text())

    def test_install_and_uninstall(self):
        stage = self.directory / "a stage"
        settings = f"DESTDIR={stage}", "PREFIX=/opt/tools"
        self.make("install", *settings)
        self.assertLessEqual(INSTALLED, files_in(stage / "opt/tools"))
        self.check_tracing(stage / "opt/tools/bin/nmt-bpf")
        self.make("uninstall", *settings)
        self.assertEqual(files_in(stage), set())

    def test_the_debian_package(self):
        self.make("deb", "MAINTAINER=nmt-bpf tests <tests@nmt-bpf.example>")
        version = self.nmt_bpf("--version").stdout.split()[1]
        (package,) = BUILD.glob(f"nmt-bpf_{version}_*.deb")
        self.succeed("lintian", "--fail-on", "error,warning", package)
        self.assertIn("libbpf1", self.succeed("dpkg-deb", "--field", package, "Depends").stdout)
        self.succeed("dpkg-deb", "--extract", package, self.directory)
        self.check_tracing(self.directory / "usr/bin/nmt-bpf")
