#!/bin/sh
# Usage: in_debian.sh bookworm|trixie [COMMAND...]
# Runs a command, or else a shell, in a clone of this repository's HEAD inside a minimal Debian with
# nothing added but make. The root is made on first use, and kept; delete it to start afresh.
set -eu

release=$1
shift
[ $# -gt 0 ] || set -- bash
root=${NMT_DEBIAN_ROOTS:-/var/tmp/nmt-bpf-debian}/$release
clone=/root/nmt-bpf
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)

if [ "$(id -u)" -ne 0 ]; then
    echo "Making and entering a Debian root takes root; run this with sudo." >&2
    exit 1
fi

if [ ! -d "$root$clone" ]; then
    mkdir -p "$root"
    debootstrap --variant=minbase --include=make "$release" "$root" >"$root.log" ||
        { tail "$root.log" >&2 && exit 1; }
    # Debian's installer adds this source too. The guests' 6.12 kernel comes from it.
    echo "deb http://deb.debian.org/debian-security $release-security main" \
        >>"$root/etc/apt/sources.list"
    # Our own proxy and the like hold in there too, and packages must start no services.
    apt-config dump --no-empty Acquire::http Acquire::Check-Valid-Until Acquire::Check-Date \
        >"$root/etc/apt/apt.conf.d/90outside"
    printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d"
    git clone --quiet "file://$repository" "$root$clone"
fi
git -C "$root$clone" fetch --quiet "file://$repository" HEAD
git -C "$root$clone" checkout --quiet --force FETCH_HEAD

# The mounts go with the namespace. Under a mere chroot, the kernel would refuse user namespaces.
# shellcheck disable=SC2016
exec unshare --mount sh -euc '
    root=$1 clone=$2
    shift 2
    mount --bind "$root" "$root"
    for tree in proc sys dev; do mount --rbind "/$tree" "$root/$tree"; done
    cd "$root"
    pivot_root . mnt
    umount --lazy /mnt
    cd "$clone"
    exec env -i HOME=/root LANG=C.UTF-8 TERM="${TERM:-dumb}" \
        PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@"
' sh "$root" "$clone" "$@"
