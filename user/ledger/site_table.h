/* Sites by key and by number, with their running totals. */
#pragma once

#include "ledger/account.h"
#include "ledger/stamp.h"

#define SITE_BITS 22
/* A sample stands for a fraction of blocks, so they are counted in these parts. */
#define PARTS_OF_A_BLOCK 1024

struct site_entry {
    struct site_key key;
    uint32_t number;
    uint64_t live_bytes, total_bytes, peak_bytes;
    uint64_t total_count;             /* of regions or pages */
    uint64_t live_parts, total_parts; /* of blocks */
    double live_variance, total_variance;
    /* The live bytes born since the loss with this stamp. A later loss voids them all at once. */
    uint64_t sure_bytes, sure_since;
};

struct site_table {
    GPtrArray *by_number;
    GHashTable *by_key;
    struct account *account;
    struct account reports; /* what the sites take outside the ledger */
    const struct stamp_clock *clock;
    _Atomic bool merged; /* as in struct ledger_statistics */
};

void site_table_init(struct site_table *table, struct account *account,
                     const struct stamp_clock *clock);
void site_table_clear(struct site_table *table);
const struct site_entry *site_table_find(const struct site_table *table,
                                         const struct site_key *key);
/* For a key that is not in the table. Without room, it returns the site that such keys share. */
const struct site_entry *site_table_add(struct site_table *table, const struct site_key *key);
/* Returns struct site_totals by number. Only the counts of blocks are filled in. */
GArray *site_table_copy(const struct site_table *table);

static inline struct site_entry *site_table_at(const struct site_table *table, uint32_t number)
{
    g_assert(number < table->by_number->len);
    return table->by_number->pdata[number];
}

/* Books bytes that are born now. */
static inline void site_gain(const struct site_table *table, struct site_entry *site,
                             uint64_t bytes)
{
    if (site->sure_since != table->clock->loss) {
        site->sure_since = table->clock->loss;
        site->sure_bytes = 0;
    }
    site->sure_bytes += bytes;
    site->live_bytes += bytes;
    site->total_bytes += bytes;
    site->peak_bytes = MAX(site->peak_bytes, site->live_bytes);
}

static inline void site_lose(const struct site_table *table, struct site_entry *site,
                             uint64_t bytes, uint64_t stamp)
{
    site->live_bytes -= bytes;
    if (!stamp_in_doubt(table->clock, stamp))
        site->sure_bytes -= bytes;
}
