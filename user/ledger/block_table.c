/* A shard is an array of buckets. A bucket has twelve slots and a one-byte tag for each, which are
 * compared all at once: mispredicted branches cost more here than anything but cache misses. A
 * block whose bucket is full goes to the next, and the full one counts it, so there are no
 * tombstones.
 *
 * A shard can have any number of buckets, which keeps its load between 0.46 and 0.75. A block's
 * place rises with its hash, so a resize reads and writes memory in order. */
#include "ledger/block_table.h"

#include "ledger/site_table.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUCKET_SLOTS 12
#define MIN_POPULATED_SIZE 65536
#define EMPTY_TAG 0
#define EACH_BYTE 0x0101010101010101ULL
#define HUGE_SIZE UINT32_MAX /* a slot with this size has the real one in huge_sizes */
#define HUGE_COST (sizeof(struct huge_size) + CONTAINER_OVERHEAD)

struct __attribute__((packed, aligned(4))) slot {
    uint64_t address;
    uint64_t origin; /* the stamp above the site */
    uint32_t size;
};

struct bucket {
    uint8_t tags[BUCKET_SLOTS];
    uint32_t overflow; /* the blocks that had to go past this bucket */
    struct slot slots[BUCKET_SLOTS];
};

G_STATIC_ASSERT(sizeof(struct bucket) == 4 * CACHE_LINE && STAMP_BITS + SITE_BITS == 64);

struct shard {
    struct bucket *buckets;
    uint32_t length, count; /* of buckets, and of blocks */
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
    return (uint64_t)(uint32_t)(hash >> 24) * shard->length >> 32;
}

static inline uint8_t tag_of(uint64_t hash)
{
    return hash >> 17 | 0x80;
}

static inline uint32_t after(const struct shard *shard, uint32_t index)
{
    return index + 1 == shard->length ? 0 : index + 1;
}

/* Sets the top bit of each byte that is 0, and no other. */
static inline uint64_t zero_bytes(uint64_t word)
{
    const uint64_t low_bits = 0x7f * EACH_BYTE;
    return ~(((word & low_bits) + low_bits) | word | low_bits);
}

/* Returns a bit for each slot with the tag, for first_slot to decode. */
static inline uint64_t match(const struct bucket *bucket, uint8_t tag)
{
    uint64_t words[2];
    memcpy(words, bucket, sizeof words);
    uint64_t first_eight = zero_bytes(GUINT64_FROM_LE(words[0]) ^ tag * EACH_BYTE);
    uint32_t last_four = zero_bytes(GUINT64_FROM_LE(words[1]) ^ tag * EACH_BYTE);
    return first_eight >> 7 | last_four >> 3;
}

static inline uint64_t match_used(const struct bucket *bucket)
{
    return match(bucket, EMPTY_TAG) ^ (EACH_BYTE | 0x10101010);
}

static inline unsigned first_slot(uint64_t matches)
{
    unsigned bit = __builtin_ctzll(matches);
    return bit / 8 + (bit & 4) * 2;
}

/* Returns the slot that has the address, with the index of its bucket, or NULL. */
static inline struct slot *find_slot(const struct shard *shard, uint64_t hash, uint64_t address,
                                     uint32_t *index)
{
    *index = home_of(shard, hash);
    for (uint32_t left = shard->length; left; left--, *index = after(shard, *index)) {
        struct bucket *bucket = &shard->buckets[*index];
        for (uint64_t matches = match(bucket, tag_of(hash)); matches; matches &= matches - 1)
            if (bucket->slots[first_slot(matches)].address == address)
                return &bucket->slots[first_slot(matches)];
        if (!bucket->overflow)
            break;
    }
    return NULL;
}

static inline struct slot *claim_slot(const struct shard *shard, uint64_t hash)
{
    for (uint32_t index = home_of(shard, hash);; index = after(shard, index)) {
        struct bucket *bucket = &shard->buckets[index];
        uint64_t empty = match(bucket, EMPTY_TAG);
        if (empty) {
            bucket->tags[first_slot(empty)] = tag_of(hash);
            return &bucket->slots[first_slot(empty)];
        }
        bucket->overflow++;
    }
}

static inline void vacate(const struct shard *shard, uint64_t hash, uint32_t index,
                          const struct slot *slot)
{
    struct bucket *bucket = &shard->buckets[index];
    bucket->tags[slot - bucket->slots] = EMPTY_TAG;
    for (uint32_t passed = home_of(shard, hash); passed != index; passed = after(shard, passed))
        shard->buckets[passed].overflow--;
}

static struct bucket *new_buckets(uint32_t length)
{
    struct bucket *buckets = g_aligned_alloc(length, sizeof *buckets, CACHE_LINE);
    size_t size = length * sizeof *buckets;
    /* One call for all the pages costs half as much as a fault for each. */
    if (size >= MIN_POPULATED_SIZE) {
        size_t skipped = -(uintptr_t)buckets & (getpagesize() - 1);
        madvise((char *)buckets + skipped, size - skipped, MADV_POPULATE_WRITE);
    }
    for (uint32_t i = 0; i < length; i++)
        memset(&buckets[i], 0, offsetof(struct bucket, slots));
    return buckets;
}

/* New buckets fill in order. Counting their slots is quicker than claim_slot(), whose load of the
 * tags would have to wait for the store of the last one. */
static void resize(const struct block_table *table, struct shard *shard, uint32_t length)
{
    const struct shard old = *shard, new = {new_buckets(length), length, old.count};
    g_autofree uint8_t *filled = g_malloc0(length);
    for (uint32_t i = 0; i < old.length; i++) {
        for (uint64_t used = match_used(&old.buckets[i]); used; used &= used - 1) {
            const struct slot *slot = &old.buckets[i].slots[first_slot(used)];
            uint64_t hash = hash_address(table, slot->address);
            uint32_t index = home_of(&new, hash);
            for (; filled[index] == BUCKET_SLOTS; index = after(&new, index))
                new.buckets[index].overflow++;
            unsigned place = filled[index]++;
            new.buckets[index].tags[place] = tag_of(hash);
            new.buckets[index].slots[place] = *slot;
        }
    }
    g_aligned_free(old.buckets);
    *shard = new;
}

/* The buckets that hold the shard's blocks at a load. */
static inline uint32_t length_at(const struct shard *shard, unsigned percent)
{
    return (uint64_t)shard->count * 100 / (BUCKET_SLOTS * percent) + 1;
}

static bool make_room(const struct block_table *table, struct shard *shard)
{
    if (G_LIKELY(shard->length >= length_at(shard, 75)))
        return true;
    uint32_t length = length_at(shard, 50);
    if (!account_try_take(table->account, (length - shard->length) * sizeof(struct bucket)))
        return false;
    resize(table, shard, length);
    return true;
}

/* The spare bucket keeps a small shard from being resized at every other event. */
static void shrink_if_sparse(const struct block_table *table, struct shard *shard)
{
    if (G_LIKELY(shard->length <= length_at(shard, 46) + 1))
        return;
    uint32_t length = length_at(shard, 68);
    account_return(table->account, (shard->length - length) * sizeof(struct bucket));
    resize(table, shard, length);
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
    for (unsigned i = 0; i < BLOCK_SHARDS; i++) {
        account_return(table->account, table->shards[i].length * sizeof(struct bucket));
        g_aligned_free(table->shards[i].buckets);
    }
    account_return(table->account,
                   sizeof *table + g_hash_table_size(table->huge_sizes) * HUGE_COST);
    g_hash_table_unref(table->huge_sizes);
    g_free(table);
}

uintptr_t block_table_place(const struct block_table *table, uint64_t address)
{
    uint64_t hash = hash_address(table, address);
    const struct shard *shard = &table->shards[shard_index(hash)];
    return (uintptr_t)shard->buckets + home_of(shard, hash) * sizeof(struct bucket);
}

enum block_insertion block_table_insert(struct block_table *table, const struct live_block *block,
                                        struct live_block *replaced)
{
    uint64_t hash = hash_address(table, block->address);
    struct shard *shard = &table->shards[shard_index(hash)];
    uint32_t index;
    struct slot *slot = find_slot(shard, hash, block->address, &index);
    if (slot) {
        *replaced = take_from(table, slot);
        store(table, slot, block);
        return BLOCK_REPLACED;
    }
    if (!make_room(table, shard))
        return BLOCK_REFUSED;
    store(table, claim_slot(shard, hash), block);
    shard->count++;
    return BLOCK_ADDED;
}

bool block_table_remove(struct block_table *table, uint64_t address, struct live_block *removed)
{
    uint64_t hash = hash_address(table, address);
    struct shard *shard = &table->shards[shard_index(hash)];
    uint32_t index;
    const struct slot *slot = find_slot(shard, hash, address, &index);
    if (!slot)
        return false;
    *removed = take_from(table, slot);
    vacate(shard, hash, index, slot);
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
    for (uint32_t i = 0; i < shard->length; i++) {
        for (uint64_t used = match_used(&shard->buckets[i]); used; used &= used - 1) {
            struct live_block block = unpack(table, &shard->buckets[i].slots[first_slot(used)]);
            g_array_index(blocks, struct block, next++) = live_block_export(&block, clock);
        }
    }
}

uint64_t block_table_slots(const struct block_table *table)
{
    uint64_t slots = 0;
    for (unsigned i = 0; i < BLOCK_SHARDS; i++)
        slots += (uint64_t)table->shards[i].length * BUCKET_SLOTS;
    return slots;
}
