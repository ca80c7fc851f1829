#!/bin/sh
# Usage: packages.sh missing|install GROUP...
# Lists or installs the packages of those groups in packages.txt that this machine lacks.
set -eu

missing() {
    for group; do
        sed -n "s/^${group}[[:space:]]//p" "$(dirname "$0")/packages.txt"
    done | xargs -n 1 | sort -u | while read -r package; do
        dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || echo "$package"
    done | xargs
}

install() {
    packages=$(missing "$@")
    [ -n "$packages" ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here; assuming that you have the equivalents of: $packages"
        return 0
    fi
    sudo=
    [ "$(id -u)" -eq 0 ] || sudo=sudo
    if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. As root: apt-get install $packages" >&2
        return 1
    fi
    echo "Installing missing packages${sudo:+ with sudo}: $packages"
    $sudo apt-get -qq update
    # shellcheck disable=SC2086 # one word per package
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $packages
}

action=${1-}
case $action in
missing | install)
    shift
    "$action" "$@"
    ;;
*)
    echo "Usage: $0 missing|install GROUP..." >&2
    exit 2
    ;;
esac
