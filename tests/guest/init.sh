#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs /command in the host's tree, on the first serial port, and
# writes the exit status to the third. The second is the kernel's console.
set -eu

/bin/busybox --install -s /bin
for module in /modules/*.ko; do
    [ ! -e "$module" ] || insmod "$module"
done

mkdir /host /new
mount -t virtiofs -o ro host /host
mount --bind "/host$(cat /root-path)" /new
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mkdir /new/dev/pts /new/dev/shm
mount -t devpts devpts /new/dev/pts
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
for scratch in tmp var/tmp run dev/shm; do
    mount -t tmpfs tmpfs "/new/$scratch"
done
# The project may lie beneath one of those.
while read -r kept; do
    mkdir -p "/new$kept"
    mount --bind "/host$kept" "/new$kept"
done </kept
ip link set lo up
# Tests reserve more memory than the guest has.
echo 1 >/new/proc/sys/vm/overcommit_memory
# Or khugepaged would fill holes, and change the RSS of a program that waits to be measured.
echo 0 >/new/sys/kernel/mm/transparent_hugepage/khugepaged/max_ptes_none

mkdir /new/run/guest
cp /bin/busybox /command /new/run/guest
# Under a mere chroot, the kernel would refuse user namespaces.
# shellcheck disable=SC2016
exec switch_root /new /run/guest/busybox sh -c '
    setsid -c /bin/sh /run/guest/command <>/dev/ttyS0 >&0 2>&0
    echo $? >/dev/ttyS2
    stty -F /dev/ttyS0 -echo
    poweroff -f'
