#include "ledger/site_table.h"

#include <string.h>

/* The last numbers are kept for the shared sites. */
#define MAX_OWN_SITES ((1U << SITE_BITS) - (1U << 17))
#define SITE_COST (sizeof(struct site_entry) + CONTAINER_OVERHEAD)

static guint hash_key(gconstpointer pointer)
{
    const struct site_key *key = pointer;
    uint64_t hash = (uintptr_t)key->stack ^ (uint64_t)key->tid << 40 ^ (uint64_t)key->tag << 32 ^
                    (uint64_t)key->heap << 24 ^ key->kind;
    for (size_t i = 0; i < sizeof key->thread_name && key->thread_name[i]; i++)
        hash = hash * 131 + (uint8_t)key->thread_name[i];
    return (hash * 0x9e3779b97f4a7c15) >> 32;
}

static gboolean keys_equal(gconstpointer left, gconstpointer right)
{
    const struct site_key *a = left, *b = right;
    return a->stack == b->stack && a->tid == b->tid && a->kind == b->kind && a->heap == b->heap &&
           a->allocator == b->allocator && a->tag == b->tag && a->in_allocator == b->in_allocator &&
           a->sample_bytes == b->sample_bytes && a->cache == b->cache &&
           strncmp(a->thread_name, b->thread_name, sizeof a->thread_name) == 0;
}

void site_table_init(struct site_table *table, struct account *account,
                     const struct stamp_clock *clock)
{
    *table = (struct site_table){
        .by_number = g_ptr_array_new_with_free_func(g_free),
        .by_key = g_hash_table_new(hash_key, keys_equal),
        .account = account,
        .reports = {.budget = account->budget},
        .clock = clock,
    };
}

void site_table_clear(struct site_table *table)
{
    account_return(table->account, table->by_number->len * SITE_COST);
    account_return(&table->reports, table->reports.bytes);
    g_hash_table_unref(table->by_key);
    g_ptr_array_unref(table->by_number);
}

const struct site_entry *site_table_find(const struct site_table *table, const struct site_key *key)
{
    return g_hash_table_lookup(table->by_key, key);
}

static const struct site_entry *append(struct site_table *table, const struct site_key *key)
{
    account_take(table->account, SITE_COST);
    account_take(&table->reports, SITE_REPORT_COST);
    struct site_entry *site = g_new(struct site_entry, 1);
    *site = (struct site_entry){.key = *key, .number = table->by_number->len};
    g_ptr_array_add(table->by_number, site);
    g_hash_table_insert(table->by_key, &site->key, site);
    return site;
}

const struct site_entry *site_table_add(struct site_table *table, const struct site_key *key)
{
    if (table->by_number->len < MAX_OWN_SITES && ledger_budget_admits_site(table->account->budget))
        return append(table, key);

    table->merged = true;
    /* An allocator's own mappings stay apart, or its blocks would be counted twice. So would a
     * kernel cache's. A tag gives a category even with no stack. */
    const struct site_key shared_key = {.kind = key->kind,
                                        .heap = key->heap,
                                        .cache = key->cache,
                                        .tag = key->tag,
                                        .in_allocator = key->in_allocator,
                                        .sample_bytes = key->sample_bytes};
    const struct site_entry *shared = site_table_find(table, &shared_key);
    return shared ? shared : append(table, &shared_key);
}

static uint64_t whole_blocks(uint64_t parts)
{
    return (parts + PARTS_OF_A_BLOCK / 2) / PARTS_OF_A_BLOCK;
}

GArray *site_table_copy(const struct site_table *table)
{
    GArray *copy =
        g_array_sized_new(false, false, sizeof(struct site_totals), table->by_number->len);
    g_array_set_size(copy, table->by_number->len);
    for (guint i = 0; i < copy->len; i++) {
        const struct site_entry *site = site_table_at(table, i);
        uint64_t sure_bytes = site->sure_since == table->clock->loss ? site->sure_bytes : 0;
        g_array_index(copy, struct site_totals, i) = (struct site_totals){
            .key = site->key,
            .live_bytes = site->live_bytes,
            .live_count = whole_blocks(site->live_parts),
            .total_bytes = site->total_bytes,
            .total_count = site->total_count + whole_blocks(site->total_parts),
            .peak_bytes = site->peak_bytes,
            .doubtful_bytes = site->live_bytes - sure_bytes,
            .live_variance = site->live_variance,
            .total_variance = site->total_variance,
        };
    }
    return copy;
}
