"""Containers under crun, set up from a Kubernetes manifest as a kubelet would."""

import io
import json
import os
import re
import secrets
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from .case import TestCase
from .child import Child
from .environment import BUILD, ROOT, program
from .target import Target
from .tracer import Tracer

# The default of CRI-O and Podman, which RuntimeDefault stands for.
SECCOMP = Path("/usr/share/containers/seccomp.json")
MASKED = ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"]
SYSTEMS = [
    ("/proc", "proc", "rw"),
    ("/dev", "tmpfs", "rw"),
    ("/sys", "sysfs", "ro"),
    ("/sys/fs/cgroup", "cgroup", "ro"),
]
USER = 1000
MEMORY_LIMIT = 600 << 20


class Application(NamedTuple):
    target: Target
    root: Path
    container: str


def manifest(name: str) -> dict[str, Any]:
    """The pod in deploy/kubernetes/NAME.yaml."""
    documents = yaml.safe_load_all((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())
    (pod,) = [each["spec"]["template"]["spec"] for each in documents if "spec" in each]
    return dict(pod)


def read_image() -> tuple[dict[str, Any], list[tarfile.TarFile]]:
    """The image's configuration and its layers."""
    with tarfile.open(BUILD / "nmt-bpf-image.tar") as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}

    def blob(descriptor: dict[str, str]) -> bytes:
        return files["blobs/" + descriptor["digest"].replace(":", "/")]

    image = json.loads(blob(json.loads(files["index.json"])["manifests"][0]))
    layers = [tarfile.open(fileobj=io.BytesIO(blob(layer))) for layer in image["layers"]]
    return json.loads(blob(image["config"]))["config"], layers


def seccomp_filter(capabilities: list[str]) -> dict[str, Any]:
    profile = json.loads(SECCOMP.read_text())
    rules = [
        {key: rule[key] for key in ("names", "action", "args", "errnoRet") if rule.get(key)}
        for rule in profile["syscalls"]
        if set(rule["includes"].get("caps", [])) <= set(capabilities)
        if not set(rule["excludes"].get("caps", [])) & set(capabilities)
    ]
    return {key: profile[key] for key in ("defaultAction", "defaultErrnoRet")} | {"syscalls": rules}


class Pod:
    """Its containers share a pid namespace, or with `hostPID` use the machine's. It makes
    cgroups, so it is for a guest."""

    def __init__(self, test: TestCase, spec: dict[str, Any]) -> None:
        self.test, self.spec = test, spec
        self.crun = ["crun", f"--root={test.directory}/crun"]
        self.pid_namespace: list[dict[str, str]] = []
        if not spec.get("hostPID"):
            assert spec["shareProcessNamespace"]
            self.pid_namespace = [{"type": "pid"}]
            root = self.new_root()
            shutil.copy(program("pause"), root)
            pause = self.run(root, ["/pause"], {"runAsUser": 65535})
            pause.stdout.find(lambda line: True, "the pod's first process ran")
            self.pid_namespace[0]["path"] = f"/proc/{self.pid_of(root)}/ns/pid"

    def new_root(self) -> Path:
        root = self.test.directory / secrets.token_hex(32) / "root"
        root.mkdir(parents=True)
        return root

    def pid_of(self, root: Path) -> int:
        state = subprocess.check_output([*self.crun, "state", root.parent.name])
        return int(json.loads(state)["pid"])

    def run(
        self,
        root: Path,
        argv: list[str],
        context: dict[str, Any],
        memory: int | None = None,
    ) -> Child:
        """`context` is a securityContext, in which no capability is granted unless it is added.
        Every container is under the default seccomp profile."""
        capabilities = [f"CAP_{name}" for name in context.get("capabilities", {}).get("add", [])]
        linux: dict[str, Any] = {
            "namespaces": self.pid_namespace + [{"type": t} for t in ("mount", "cgroup", "ipc")],
            "seccomp": seccomp_filter(capabilities),
            "maskedPaths": MASKED,
            "readonlyPaths": ["/proc/sys"],
            "cgroupsPath": f"/kubepods/pod{os.getpid()}/{root.parent.name}",
            "resources": {"memory": {"limit": memory}} if memory else {},
        }
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "root", "readonly": context.get("readOnlyRootFilesystem", False)},
            "process": {
                "args": argv,
                "cwd": "/",
                "user": {"uid": context["runAsUser"], "gid": context["runAsUser"]},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
            },
            "mounts": [
                {"destination": path, "type": kind, "source": kind, "options": [access]}
                for path, kind, access in SYSTEMS
            ],
            "linux": linux,
        }
        (root.parent / "config.json").write_text(json.dumps(config))
        child = self.test.spawn(*self.crun, "run", "--bundle", root.parent, root.parent.name)
        delete = [*self.crun, "delete", "--force", root.parent.name]
        self.test.addCleanup(subprocess.run, delete, capture_output=True)
        return child

    def start_tracer(self) -> Tracer:
        """The manifest's nmt-bpf container, from the image, reporting in JSON."""
        (container,) = [each for each in self.spec["containers"] if each["name"] == "nmt-bpf"]
        context = container["securityContext"]
        assert context["capabilities"]["drop"] == ["ALL"] and not context.get("privileged")
        root = self.new_root()
        settings, layers = read_image()
        for layer in layers:
            layer.extractall(root)
        argv = [*settings["Entrypoint"], *container["args"], "--format=json"]
        child = self.run(root, argv, context)
        return Tracer(child, child.stdout)

    def start_application(self, name: str, *arguments: str) -> Application:
        """A test program with its libraries, in a root of its own that only its user can read."""
        root = self.new_root()
        loader = re.search(rb"/lib\w*/ld-[^\0]+", program(name).read_bytes())[0].decode()
        libraries = subprocess.check_output([loader, "--list", program(name)], text=True)
        for path in set(re.findall(r"(/\S+) \(0x", libraries)):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / path[1:])
        (root / "app").mkdir(mode=0o700)
        os.chown(shutil.copy(program(name), root / "app"), USER, USER)
        os.chown(root / "app", USER, USER)
        argv = [f"/app/{name}", *arguments]
        child = self.run(root, argv, {"runAsUser": USER}, MEMORY_LIMIT)
        return Application(Target(child), root, root.parent.name)
