/* The figures that need a look at single blocks: the owners of arena chunks, and agents' memory. */
#pragma once

#include "ledger/ledger.h"
#include "runtime/hotspot/findings.h"
#include "snapshot/snapshot.h"

struct arena_total {
    struct usage usage;
    uint64_t arenas;
};

struct agent_total {
    const char *library;
    uint64_t bytes, count;
    uint64_t usable_bytes, usable_count; /* of the blocks whose size glibc's header gave */
};

struct block_totals {
    struct arena_total owners[MAX_TAGS];
    GPtrArray *agents; /* struct agent_total; the caller's to free */
};

/* Only chunks that were allocated while we watched count, as with any other block. */
void blocks_add_up(const struct vm_findings *findings, const struct vm *vm, struct ledger *ledger,
                   const struct process_snapshot *process, struct block_totals *totals);
