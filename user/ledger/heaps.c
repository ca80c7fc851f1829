#include "ledger/heaps.h"

#include "base/sampling.h"

#define HOLD_COST (sizeof(struct block_hold) + CONTAINER_OVERHEAD)

struct block_hold {
    struct live_block block; /* only its address, unless known */
    uint64_t since;          /* a stamp */
    uint8_t heap;
    bool known;
};

void heaps_init(struct heaps *heaps, struct site_table *sites)
{
    *heaps =
        (struct heaps){.holds = g_hash_table_new_full(NULL, NULL, NULL, g_free), .sites = sites};
}

void heaps_clear(struct heaps *heaps)
{
    for (unsigned i = 0; i < HEAP_COUNT; i++)
        block_table_free(heaps->tables[i]);
    account_return(heaps->sites->account, g_hash_table_size(heaps->holds) * HOLD_COST);
    g_hash_table_unref(heaps->holds);
}

void heaps_locate(const struct heaps *heaps, const struct ledger_event *events, size_t count,
                  uintptr_t *places)
{
    for (size_t i = 0; i < count; i++) {
        const struct ledger_event *event = &events[i];
        uint8_t heap = event->kind == LEDGER_ALLOCATE
                           ? site_table_at(heaps->sites, event->site)->key.heap
                           : event->heap;
        bool in_table = event->kind <= LEDGER_HOLD_BLOCK && heaps->tables[heap];
        places[i] = in_table ? block_table_place(heaps->tables[heap], event->address) : 0;
    }
}

/* What a block adds to its site's totals, and later takes off them. */
struct worth {
    uint64_t bytes, parts;
    double variance;
};

static inline struct worth worth_of(const struct site_entry *site, uint64_t size)
{
    if (G_LIKELY(!site->key.sample_bytes))
        return (struct worth){size, PARTS_OF_A_BLOCK, 0};
    double weight = sampling_weight(size, site->key.sample_bytes);
    return (struct worth){sampling_scale(size, weight), sampling_scale(PARTS_OF_A_BLOCK, weight),
                          sampling_variance(size, weight)};
}

static void write_off(struct heaps *heaps, const struct live_block *block)
{
    struct site_entry *site = site_table_at(heaps->sites, block->site);
    struct worth worth = worth_of(site, block->size);
    site_lose(heaps->sites, site, worth.bytes, block->stamp);
    site->live_parts -= worth.parts;
    if (worth.variance > 0)
        site->live_variance = site->live_parts ? MAX(site->live_variance - worth.variance, 0) : 0;
    heaps->blocks--;
}

static bool take_out(struct heaps *heaps, const struct ledger_event *event,
                     struct live_block *block)
{
    struct block_table *table = heaps->tables[event->heap];
    return table && block_table_remove(table, event->address, block);
}

void heaps_allocate(struct heaps *heaps, const struct ledger_event *event)
{
    struct site_entry *site = site_table_at(heaps->sites, event->site);
    struct block_table **table = &heaps->tables[site->key.heap];
    if (!*table)
        *table = block_table_new(heaps->sites->account);

    struct live_block replaced, block = {.address = event->address,
                                         .size = event->size,
                                         .stamp = heaps->sites->clock->now,
                                         .site = event->site};
    enum block_insertion outcome = block_table_insert(*table, &block, &replaced);
    if (outcome == BLOCK_REFUSED) {
        heaps->refused++;
        return;
    }
    if (outcome == BLOCK_REPLACED) {
        heaps->missed_frees++;
        write_off(heaps, &replaced);
    }
    struct worth worth = worth_of(site, event->size);
    site_gain(heaps->sites, site, worth.bytes);
    site->live_parts += worth.parts;
    site->total_parts += worth.parts;
    if (worth.variance > 0) {
        site->live_variance += worth.variance;
        site->total_variance += worth.variance;
    }
    heaps->blocks++;
}

void heaps_free(struct heaps *heaps, const struct ledger_event *event)
{
    struct live_block block;
    if (take_out(heaps, event, &block))
        write_off(heaps, &block);
    else
        heaps->unknown_frees += event->address != heaps->last_freed;
    heaps->last_freed = event->address;
}

void heaps_hold(struct heaps *heaps, const struct ledger_event *event)
{
    const struct stamp_clock *clock = heaps->sites->clock;
    const struct block_hold *old = g_hash_table_lookup(heaps->holds, GUINT_TO_POINTER(event->tid));
    bool repeated = old && old->heap == event->heap && old->block.address == event->address;
    if (repeated && !stamp_in_doubt(clock, old->since))
        return;

    /* After a loss, what looks like a repeat is a new call if the address has been handed out. */
    struct block_hold hold = {
        .block.address = event->address, .since = clock->now, .heap = event->heap};
    hold.known = take_out(heaps, event, &hold.block);
    if (repeated && !hold.known)
        return;
    if (old)
        heaps_release(heaps, event->tid);
    g_hash_table_insert(heaps->holds, GUINT_TO_POINTER(event->tid), g_memdup2(&hold, sizeof hold));
    account_take(heaps->sites->account, HOLD_COST);
}

/* Returns what the thread held, for the caller to free, or NULL. */
static struct block_hold *end_hold(struct heaps *heaps, uint32_t tid)
{
    gpointer hold = NULL;
    if (g_hash_table_steal_extended(heaps->holds, GUINT_TO_POINTER(tid), NULL, &hold))
        account_return(heaps->sites->account, HOLD_COST);
    return hold;
}

void heaps_release(struct heaps *heaps, uint32_t tid)
{
    g_autofree struct block_hold *hold = end_hold(heaps, tid);
    if (hold && hold->known)
        write_off(heaps, &hold->block);
    else if (hold)
        heaps->unknown_frees++;
}

void heaps_restore(struct heaps *heaps, uint32_t tid)
{
    g_autofree struct block_hold *hold = end_hold(heaps, tid);
    if (!hold || !hold->known)
        return;
    struct block_table *table = heaps->tables[hold->heap];
    struct live_block newer, held;
    switch (block_table_insert(table, &hold->block, &newer)) {
    case BLOCK_ADDED:
        return;
    case BLOCK_REPLACED:
        /* The address was handed out meanwhile, so it is the held block that is gone. */
        block_table_insert(table, &newer, &held);
        heaps->missed_frees++;
        break;
    case BLOCK_REFUSED:
        heaps->refused++;
        break;
    }
    write_off(heaps, &hold->block);
}

bool heaps_copy_shard(const struct heaps *heaps, unsigned heap, unsigned shard, GArray *blocks)
{
    const struct block_table *table = heaps->tables[heap];
    if (!table)
        return false;
    block_table_copy_shard(table, shard, heaps->sites->clock, blocks);

    /* A held block goes with its shard, so that a hold during a visit can't hide or repeat it. */
    GHashTableIter holds;
    g_hash_table_iter_init(&holds, heaps->holds);
    for (gpointer value; g_hash_table_iter_next(&holds, NULL, &value);) {
        const struct block_hold *hold = value;
        if (hold->known && hold->heap == heap &&
            block_table_shard_of(table, hold->block.address) == shard) {
            struct block block = live_block_export(&hold->block, heaps->sites->clock);
            g_array_append_val(blocks, block);
        }
    }
    return true;
}

void heaps_count(const struct heaps *heaps, struct ledger_statistics *statistics)
{
    statistics->blocks = heaps->blocks;
    statistics->unknown_frees = heaps->unknown_frees;
    statistics->missed_frees = heaps->missed_frees;
    statistics->refused += heaps->refused;
    for (unsigned i = 0; i < HEAP_COUNT; i++)
        if (heaps->tables[i])
            statistics->block_slots += block_table_slots(heaps->tables[i]);
}
