#!/usr/bin/python3
"""Runs a command, or else a shell, as root in an emulated machine with one of Debian's kernels.

The guest sees this machine's files read-only, has its own /tmp, and has no network. It needs
neither root nor KVM. An arm64 guest has Debian's arm64 packages for its root, and sees only the
project of our files. The command's exit status becomes ours.
"""

import argparse
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import kernels
import roots

HERE = Path(__file__).resolve().parent
MEMORY = "3G"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Mitigations are slow to emulate; full preemption provokes races.
KERNEL_ARGUMENTS = "console=ttyS1 quiet panic=-1 oops=panic mitigations=off preempt=full"
EMULATORS = {
    # On threads of their own, processors may run a stale breakpoint in code that the kernel has
    # just patched, as it does for every fentry program, and the guest panics.
    "amd64": "qemu-system-x86_64 -accel tcg,thread=single -cpu Nehalem,+xsave,+xsaveopt,level=13"
    " -device isa-serial,chardev=command -device isa-serial,chardev=console"
    " -device isa-serial,chardev=status",
    # This processor signs return addresses, with a hash that is cheap to emulate.
    "arm64": "qemu-system-aarch64 -accel tcg -machine virt -cpu max,pauth-impdef=on,sve=off,sme=off"
    " -device pci-serial-4x,chardev1=command,chardev2=console,chardev3=status",
}


def command_script(command: list[str]) -> str:
    environment = {name: value for name, value in os.environ.items() if name.startswith("NMT_")}
    environment |= {"NMT_GUEST": "1", "PATH": PATH, "HOME": str(Path.home()), "LANG": "C.UTF-8"}
    return (
        ("stty -onlcr -echo\n" if command and not sys.stdout.isatty() else "")
        + "".join(f"export {name}={shlex.quote(value)}\n" for name, value in environment.items())
        + f"cd {shlex.quote(os.getcwd())} && exec {shlex.join(command or ['bash'])}\n"
    )


def root_of(architecture: str) -> Path:
    if architecture == "amd64":
        return Path("/")
    root = roots.fetch(architecture)
    (root / HERE.parents[1].relative_to("/")).mkdir(parents=True, exist_ok=True)
    return root


def pack_initramfs(kernel: Path, root: Path, command: list[str], work: Path) -> None:
    tree = shutil.copytree(kernel / "initramfs", work / "initramfs")
    shutil.copy(HERE / "init.sh", tree / "init")
    (tree / "command").write_text(command_script(command))
    (tree / "root-path").write_text(f"{root}\n")
    (tree / "kept").write_text(f"{HERE.parents[1]}\n")
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    with open(work / "initrd", "wb") as archive:
        cpio = ["cpio", "--quiet", "--create", "--format=newc", "--owner=0:0"]
        subprocess.run(cpio, cwd=tree, input=names.encode(), stdout=archive, check=True)


@contextmanager
def running(argv: list[str], pass_fds: list[int]) -> Iterator[subprocess.Popen[bytes]]:
    """A process that cannot outlive us."""
    with subprocess.Popen(["setpriv", "--pdeathsig", "TERM", *argv], pass_fds=pass_fds) as process:
        try:
            yield process
        finally:
            process.terminate()


def file_server(listener: socket.socket, work: Path) -> list[str]:
    """virtiofsd wants to be root and to write to /run, which namespaces of its own allow."""
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    options = "source=/,sandbox=chroot,cache=always,log_level=err"
    server = f"/usr/lib/qemu/virtiofsd --fd={listener.fileno()} --rlimit-nofile=0 -o {options}"
    script = f"""exec </dev/null >{shlex.quote(str(work / "server"))} 2>&1
        ulimit -n "$(ulimit -Hn)" && mount -t tmpfs tmpfs /run && exec {server}"""
    return ["unshare", *user, "--mount", "sh", "-c", script]


def emulator(architecture: str, kernel: Path, work: Path) -> list[str]:
    return [
        *EMULATORS[architecture].split(),
        *"-smp 2 -nic none -nodefaults -display none -no-reboot".split(),
        *("-object", f"memory-backend-memfd,id=ram,size={MEMORY},share=on"),
        *("-machine", "memory-backend=ram", "-m", MEMORY),
        *("-chardev", f"socket,id=files,path={work}/socket"),
        *("-device", "vhost-user-fs-pci,chardev=files,tag=host"),
        *("-kernel", f"{kernel}/vmlinuz", "-initrd", f"{work}/initrd"),
        *("-append", KERNEL_ARGUMENTS),
        *("-chardev", "stdio,id=command"),
        *("-chardev", f"file,id=console,path={work}/console"),
        *("-chardev", f"file,id=status,path={work}/status"),
    ]


def exit_status(work: Path) -> int:
    status = work / "status"
    if status.exists() and status.read_text().strip():
        return int(status.read_text())
    for log in work / "server", work / "console":
        if log.exists():
            sys.stderr.write(log.read_text(errors="replace"))
    print("The guest stopped before its command ended.", file=sys.stderr)
    return 125


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", choices=kernels.META_PACKAGES)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    architecture = kernels.architecture(options.kernel)
    kernel = kernels.fetch(options.kernel)
    with tempfile.TemporaryDirectory(prefix="nmt-guest-") as directory:
        work = Path(directory)
        pack_initramfs(kernel, root_of(architecture), options.command, work)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(work / "socket"))
        listener.listen()
        with running(file_server(listener, work), [listener.fileno()]):
            listener.close()
            with running(emulator(architecture, kernel, work), []) as qemu:
                qemu.wait()
        return exit_status(work)


if __name__ == "__main__":
    sys.exit(main())
