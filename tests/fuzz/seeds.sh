#!/bin/bash
# Usage: seeds.sh TARGET DIRECTORY. Writes a fuzz target's first inputs there.
set -euo pipefail
mkdir -p "$2"
cd "$2"

# Prints each argument as a little-endian 32-bit word.
words() {
    for word in "$@"; do
        for bits in 0 8 16 24; do
            printf '%b' "\\x$(printf %x $(((word >> bits) & 255)))"
        done
    done
}

case $1 in
maps)
    head -n 60 /proc/self/smaps >smaps
    ;;
name_lists)
    printf '1000 10 first\n0x1008 0x8 second\r\n' >perf-map
    printf '1000 T first.cold\n1008 t second\t[xfs]\n2000 D third\n' >kallsyms
    ;;
module)
    gcc -O2 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-soname,libseed.so -o allocator -x c - <<'C'
static char heap[4096], *next = heap;
void *malloc(unsigned long size) { return size > 64 ? 0 : (next += size); }
void *realloc(void *old, unsigned long size) { return old ? old : malloc(size); }
void free(void *block) { if (block) next = block; }
void *_Znwm(unsigned long size) { return size ? malloc(size) : heap; }
C
    ;;
go_table)
    # The header, two entries, one function and its name.
    words 0xfffffff1 0x08010000 1 0 0 0 0x1000 0 96 0 0 0 0 0 0 0 72 0 0 16 32 0 0 0 0x66 >table
    ;;
reply)
    words 0 1 7 0x20002 0x41414141 1 1 9 4 0x42424242 3 0 0 0 >records
    ;;
rules)
    printf '# note\n[Cache]\nfunction = cache_*; Cache::*\npath = *.cache\nthread = w*\n' >rules
    ;;
*)
    echo "seeds.sh: no seeds for $1" >&2
    exit 2
    ;;
esac
