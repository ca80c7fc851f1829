/* The live blocks of one heap, by address: 20 bytes a slot, and at most 46 bytes a block beyond a
 * few slots per shard. Each shard is a hash table that grows and shrinks by itself. */
#pragma once

#include "ledger/account.h"
#include "ledger/stamp.h"

#define BLOCK_SHARDS 256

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

/* Starts to fetch the slot that an insertion or removal of this address will need. */
void block_table_prefetch(const struct block_table *table, uint64_t address);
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
