/* Linear probing, with removal by shifting back, so there are no tombstones to clean up. A shard
 * can have any capacity, which keeps its load between 0.44 and 0.75. A block's place rises with its
 * hash, so a resize reads and writes memory in order. */
#include "ledger/block_table.h"

#include "ledger/site_table.h"

#define MIN_SLOTS 8
#define HUGE_SIZE UINT32_MAX /* a slot with this size has the real one in huge_sizes */
#define HUGE_COST (sizeof(struct huge_size) + CONTAINER_OVERHEAD)

struct __attribute__((packed, aligned(4))) slot {
    uint64_t address;
    uint64_t origin; /* the stamp above the site; 0 in an empty slot */
    uint32_t size;
};

G_STATIC_ASSERT(sizeof(struct slot) == 20 && STAMP_BITS + SITE_BITS == 64);

struct shard {
    struct slot *slots;
    uint32_t capacity, count;
};

struct huge_size {
    uint64_t address, size;
};

struct block_table {
    uint64_t seed;
    struct account *account;
    GHashTable *huge_sizes; /* a set of struct huge_size */
    struct shard shards[BLOCK_SHARDS];
};

/* The process chooses its addresses, but it doesn't know the seed, so it can't make them collide.
 */
static inline uint64_t hash_address(const struct block_table *table, uint64_t address)
{
    uint64_t hash = address ^ table->seed;
    hash = (hash ^ hash >> 31) * 0xbf58476d1ce4e5b9;
    return (hash ^ hash >> 29) * 0x94d049bb133111eb;
}

static inline unsigned shard_index(uint64_t hash)
{
    return hash >> 56;
}

static inline uint32_t home_of(const struct shard *shard, uint64_t hash)
{
    return (uint64_t)(uint32_t)(hash >> 24) * shard->capacity >> 32;
}

static inline uint32_t after(const struct shard *shard, uint32_t index)
{
    return index + 1 == shard->capacity ? 0 : index + 1;
}

/* Returns the slot that has the address, or else the empty one where it belongs. */
static inline struct slot *find_slot(const struct shard *shard, uint64_t hash, uint64_t address)
{
    uint32_t index = home_of(shard, hash);
    while (shard->slots[index].origin && shard->slots[index].address != address)
        index = after(shard, index);
    return &shard->slots[index];
}

static void resize(const struct block_table *table, struct shard *shard, uint32_t capacity)
{
    struct shard old = *shard;
    shard->slots = g_new0(struct slot, capacity);
    shard->capacity = capacity;
    for (uint32_t i = 0; i < old.capacity; i++) {
        const struct slot *slot = &old.slots[i];
        if (slot->origin)
            *find_slot(shard, hash_address(table, slot->address), slot->address) = *slot;
    }
    g_free(old.slots);
}

static bool grow(const struct block_table *table, struct shard *shard)
{
    uint64_t capacity = MAX(MIN_SLOTS, ((uint64_t)shard->count + 1) * 2);
    if (capacity > UINT32_MAX ||
        !account_try_take(table->account, (capacity - shard->capacity) * sizeof(struct slot)))
        return false;
    resize(table, shard, capacity);
    return true;
}

static void shrink_if_sparse(const struct block_table *table, struct shard *shard)
{
    if (shard->capacity <= (uint64_t)shard->count * 23 / 10 + MIN_SLOTS)
        return;
    uint32_t capacity = MAX(MIN_SLOTS, (uint64_t)shard->count * 8 / 5);
    account_return(table->account, (shard->capacity - capacity) * sizeof(struct slot));
    resize(table, shard, capacity);
}

static inline struct live_block unpack(const struct block_table *table, const struct slot *slot)
{
    struct live_block block = {
        .address = slot->address,
        .size = slot->size,
        .stamp = slot->origin >> SITE_BITS,
        .site = slot->origin & ((1U << SITE_BITS) - 1),
    };
    if (G_UNLIKELY(slot->size == HUGE_SIZE)) {
        const uint64_t address = slot->address;
        const struct huge_size *huge = g_hash_table_lookup(table->huge_sizes, &address);
        block.size = huge->size;
    }
    return block;
}

static inline struct live_block take_from(struct block_table *table, const struct slot *slot)
{
    struct live_block block = unpack(table, slot);
    if (G_UNLIKELY(slot->size == HUGE_SIZE)) {
        g_hash_table_remove(table->huge_sizes, &(uint64_t){block.address});
        account_return(table->account, HUGE_COST);
    }
    return block;
}

static inline void store(struct block_table *table, struct slot *slot,
                         const struct live_block *block)
{
    slot->address = block->address;
    slot->origin = block->stamp << SITE_BITS | block->site;
    slot->size = MIN(block->size, HUGE_SIZE);
    if (G_UNLIKELY(slot->size == HUGE_SIZE)) {
        const struct huge_size huge = {block->address, block->size};
        g_hash_table_add(table->huge_sizes, g_memdup2(&huge, sizeof huge));
        account_take(table->account, HUGE_COST);
    }
}

/* Moves back each later block of the cluster that the hole would cut off from its home. */
static inline void close_hole(const struct block_table *table, struct shard *shard, uint32_t hole)
{
    for (uint32_t i = after(shard, hole); shard->slots[i].origin; i = after(shard, i)) {
        uint32_t home = home_of(shard, hash_address(table, shard->slots[i].address));
        /* Distances back from i, which wrap in the same order as the slots do. */
        if (i - home >= i - hole) {
            shard->slots[hole] = shard->slots[i];
            hole = i;
        }
    }
    shard->slots[hole].origin = 0;
}

struct block_table *block_table_new(struct account *account)
{
    struct block_table *table = g_new0(struct block_table, 1);
    table->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    table->account = account;
    table->huge_sizes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    account_take(account, sizeof *table);
    return table;
}

void block_table_free(struct block_table *table)
{
    if (!table)
        return;
    account_return(table->account, sizeof *table + block_table_slots(table) * sizeof(struct slot) +
                                       g_hash_table_size(table->huge_sizes) * HUGE_COST);
    for (unsigned i = 0; i < BLOCK_SHARDS; i++)
        g_free(table->shards[i].slots);
    g_hash_table_unref(table->huge_sizes);
    g_free(table);
}

void block_table_prefetch(const struct block_table *table, uint64_t address)
{
    uint64_t hash = hash_address(table, address);
    const struct shard *shard = &table->shards[shard_index(hash)];
    uintptr_t home = (uintptr_t)shard->slots + home_of(shard, hash) * sizeof(struct slot);
    /* A line holds three slots, and most searches run on into the next. */
    __builtin_prefetch((const void *)home, 1);
    __builtin_prefetch((const void *)(home + 64), 1);
}

enum block_insertion block_table_insert(struct block_table *table, const struct live_block *block,
                                        struct live_block *replaced)
{
    uint64_t hash = hash_address(table, block->address);
    struct shard *shard = &table->shards[shard_index(hash)];
    if (shard->capacity == 0 && !grow(table, shard))
        return BLOCK_REFUSED;

    struct slot *slot = find_slot(shard, hash, block->address);
    if (slot->origin) {
        *replaced = take_from(table, slot);
        store(table, slot, block);
        return BLOCK_REPLACED;
    }
    if (shard->count >= (uint64_t)shard->capacity * 3 / 4) {
        if (!grow(table, shard))
            return BLOCK_REFUSED;
        slot = find_slot(shard, hash, block->address);
    }
    store(table, slot, block);
    shard->count++;
    return BLOCK_ADDED;
}

bool block_table_remove(struct block_table *table, uint64_t address, struct live_block *removed)
{
    uint64_t hash = hash_address(table, address);
    struct shard *shard = &table->shards[shard_index(hash)];
    if (shard->count == 0)
        return false;
    const struct slot *slot = find_slot(shard, hash, address);
    if (!slot->origin)
        return false;
    *removed = take_from(table, slot);
    close_hole(table, shard, slot - shard->slots);
    shard->count--;
    shrink_if_sparse(table, shard);
    return true;
}

unsigned block_table_shard_of(const struct block_table *table, uint64_t address)
{
    return shard_index(hash_address(table, address));
}

void block_table_copy_shard(const struct block_table *table, unsigned index,
                            const struct stamp_clock *clock, GArray *blocks)
{
    const struct shard *shard = &table->shards[index];
    guint next = blocks->len;
    g_array_set_size(blocks, next + shard->count);
    for (uint32_t i = 0; i < shard->capacity; i++) {
        if (!shard->slots[i].origin)
            continue;
        struct live_block block = unpack(table, &shard->slots[i]);
        g_array_index(blocks, struct block, next++) = live_block_export(&block, clock);
    }
}

uint64_t block_table_slots(const struct block_table *table)
{
    uint64_t slots = 0;
    for (unsigned i = 0; i < BLOCK_SHARDS; i++)
        slots += table->shards[i].capacity;
    return slots;
}
