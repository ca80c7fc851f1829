/* Books the events about blocks: a table for each heap, and the blocks that threads hold aside. */
#pragma once

#include "ledger/block_table.h"
#include "ledger/site_table.h"

#define HEAP_COUNT 256

struct heaps {
    struct block_table *tables[HEAP_COUNT]; /* each made when first needed */
    GHashTable *holds;                      /* by tid */
    struct site_table *sites;
    uint64_t last_freed; /* one entry point may pass a block on to another, and both are probed */
    uint64_t blocks, unknown_frees, missed_frees, refused;
};

/* It uses the account and the clock of the sites. */
void heaps_init(struct heaps *heaps, struct site_table *sites);
void heaps_clear(struct heaps *heaps);

/* Takes events of any kind, and gives each one's block_table_place, or 0. */
void heaps_locate(const struct heaps *heaps, const struct ledger_event *events, size_t count,
                  uintptr_t *places);
void heaps_allocate(struct heaps *heaps, const struct ledger_event *event);
void heaps_free(struct heaps *heaps, const struct ledger_event *event);
void heaps_hold(struct heaps *heaps, const struct ledger_event *event);
void heaps_release(struct heaps *heaps, uint32_t tid);
void heaps_restore(struct heaps *heaps, uint32_t tid);

/* Appends a shard's blocks, held or not, to an array of struct block. False if the heap is unused.
 */
bool heaps_copy_shard(const struct heaps *heaps, unsigned heap, unsigned shard, GArray *blocks);
void heaps_count(const struct heaps *heaps, struct ledger_statistics *statistics);
