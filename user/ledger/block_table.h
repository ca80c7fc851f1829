/* The live blocks of one heap, by address: 20 bytes a slot, and at most 47 bytes a block beyond a
 * few per shard. Each shard is a hash table that grows and shrinks by itself. */
#pragma once

#include "ledger/account.h"
#include "ledger/stamp.h"

#define BLOCK_SHARDS 256
#define CACHE_LINE 64

struct live_block {
    uint64_t address, size, stamp;
    uint32_t site;
};

enum block_insertion {
    BLOCK_ADDED,
    BLOCK_REPLACED,
    BLOCK_REFUSED,
};

struct block_table;

struct block_table *block_table_new(struct account *account);
void block_table_free(struct block_table *table);

/* Where an insertion or removal of the address will look. It serves only for prefetching. */
uintptr_t block_table_place(const struct block_table *table, uint64_t address);

/* A place's first cache line. */
static inline void block_table_prefetch_head(uintptr_t place)
{
    __builtin_prefetch((const void *)place, 1);
}

/* The rest of its bucket, and the head of the next. */
static inline void block_table_prefetch_rest(uintptr_t place)
{
    __builtin_prefetch((const void *)(place + 1 * CACHE_LINE), 1);
    __builtin_prefetch((const void *)(place + 2 * CACHE_LINE), 1);
    __builtin_prefetch((const void *)(place + 3 * CACHE_LINE), 1);
    __builtin_prefetch((const void *)(place + 4 * CACHE_LINE), 1);
}

/* On BLOCK_REPLACED, *replaced is the block that was at the address. */
enum block_insertion block_table_insert(struct block_table *table, const struct live_block *block,
                                        struct live_block *replaced);
bool block_table_remove(struct block_table *table, uint64_t address, struct live_block *removed);

/* An address stays in its shard for the life of the table. */
unsigned block_table_shard_of(const struct block_table *table, uint64_t address);
/* Appends to an array of struct block. */
void block_table_copy_shard(const struct block_table *table, unsigned index,
                            const struct stamp_clock *clock, GArray *blocks);
uint64_t block_table_slots(const struct block_table *table);

static inline struct block live_block_export(const struct live_block *block,
                                             const struct stamp_clock *clock)
{
    return (struct block){.address = block->address,
                          .size = block->size,
                          .birth_ms = stamp_to_ms(clock, block->stamp),
                          .site = block->site};
}
