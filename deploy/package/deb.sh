#!/bin/sh
# Usage: deb.sh TREE DIRECTORY
# Packs a tree that `make install PREFIX=/usr DESTDIR=TREE` has filled, into the directory.
set -eu
umask 022

here=$(realpath "$(dirname "$0")")
tree=$(realpath "$1")
version=$("$tree/usr/bin/nmt-bpf" --version | cut -d ' ' -f 2)
maintainer=${MAINTAINER:-$(git -C "$here" log -1 --format='%an <%ae>' 2>/dev/null)} || {
    echo "Outside a git clone, name the package's maintainer: make deb MAINTAINER='NAME <ADDRESS>'" >&2
    exit 1
}
doc=$tree/usr/share/doc/nmt-bpf

strip --remove-section=.comment "$tree/usr/bin/nmt-bpf"
gzip -9n "$tree/usr/share/man/man8/nmt-bpf.8"
install -m 644 "$here/copyright" "$doc"
gzip -9n >"$doc/changelog.gz" <<END
nmt-bpf ($version) unstable; urgency=medium

  * Built from source. The repository's log has the changes.

 -- $maintainer  $(date --rfc-email --date "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END

# dpkg-shlibdeps runs only beside a debian/control, though it needs nothing from it.
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir "$work/debian" "$tree/DEBIAN"
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O "$tree/usr/bin/nmt-bpf")

(cd "$tree" && find usr -type f -exec md5sum {} + | sort -k 2) >"$tree/DEBIAN/md5sums"
cat "$here/control" - >"$tree/DEBIAN/control" <<END
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -ks --apparent-size "$tree/usr" | cut -f 1)
Depends: ${depends#*=}
END
dpkg-deb --root-owner-group --build "$tree" "$2"
