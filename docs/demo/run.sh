#!/bin/sh
# Usage: run.sh BUILD-DIRECTORY
# Starts the leaking server and traces it: here if possible, and else in an emulated machine.
set -eu

build=$1
root=$(dirname "$0")/../..
sudo=
[ "$(id -u)" -eq 0 ] || sudo=$(command -v sudo) || true

if ! verdict=$($sudo "$build/nmt-bpf" check 2>&1); then
    echo "$verdict"
    [ -z "${NMT_GUEST-}" ] || exit 1
    echo "This machine cannot trace, so the demo will run in QEMU."
    "$root/deploy/setup/packages.sh" install guest
    exec "$root/tests/guest/run.py" 6.12 "$0" "$build"
fi

"$build/demo/server" &
server=$!
trap 'kill $server' EXIT
trap 'exit 130' INT TERM

echo "Started docs/demo/server.c, which leaks about one reply in three. Watching it for 15 seconds:"
echo
set -- ${sudo:+sudo} "$build/nmt-bpf" -p $server --top 3 15 1
echo "\$ $*"
"$@"
