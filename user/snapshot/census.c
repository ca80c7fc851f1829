#include "snapshot/census.h"

#include "analysis/categories.h"
#include "base/sampling.h"
#include "base/units.h"

static unsigned age_bucket(uint64_t age_ms)
{
    uint64_t seconds = age_ms / 1000;
    return seconds ? MIN(g_bit_storage(seconds), AGE_BUCKETS - 1) : 0;
}

bool census_is_old_enough(const struct census *census, uint64_t birth_ms)
{
    return minus_or_zero(census->now_ms, birth_ms) >= census->options->older_ms;
}

static void add(struct census *census, const struct block *block, bool accessible)
{
    if (block->site >= census->site_count || !census_is_old_enough(census, block->birth_ms))
        return;
    struct site_census *site = &census->sites[block->site];
    struct listed_block listed = {block->address, block->size,
                                  minus_or_zero(census->now_ms, block->birth_ms)};
    double weight = sampling_weight(block->size, site->sample_bytes);
    uint64_t bytes = sampling_scale(block->size, weight);
    site->bytes += bytes;
    site->count += weight;
    site->variance += sampling_variance(block->size, weight);
    site->accessible_bytes += accessible ? bytes : 0;
    if (!site->bytes_by_age)
        site->bytes_by_age = g_new0(uint64_t, AGE_BUCKETS);
    site->bytes_by_age[age_bucket(listed.age_ms)] += bytes;
    if (!census->options->list_blocks)
        return;
    if (!site->blocks)
        site->blocks = g_array_new(FALSE, FALSE, sizeof listed);
    g_array_append_val(site->blocks, listed);
}

struct census *census_new(const struct ledger_cut *cut, const struct observer_options *options,
                          uint64_t now_ms)
{
    struct census *census = g_new(struct census, 1);
    *census = (struct census){options, now_ms, cut->sites->len,
                              g_new0(struct site_census, cut->sites->len)};
    for (guint i = 0; i < cut->sites->len; i++)
        census->sites[i].sample_bytes =
            g_array_index(cut->sites, struct site_totals, i).key.sample_bytes;
    for (guint i = 0; i < cut->regions->len; i++) {
        const struct span *region = &g_array_index(cut->regions, struct span, i);
        struct block block = {region->start, region->end - region->start, region->birth_ms,
                              region->site};
        add(census, &block, region->accessible);
    }
    return census;
}

void census_free(struct census *census)
{
    for (guint i = 0; i < census->site_count; i++) {
        g_free(census->sites[i].bytes_by_age);
        g_clear_pointer(&census->sites[i].blocks, g_array_unref);
    }
    g_free(census->sites);
    g_free(census);
}

void census_add_blocks(const struct block *blocks, size_t count, void *census)
{
    for (size_t i = 0; i < count; i++)
        add(census, &blocks[i], true);
}

static int compare_blocks(const void *a, const void *b)
{
    const struct listed_block *left = a, *right = b;
    return (left->address > right->address) - (left->address < right->address);
}

void census_describe(const struct census *census, uint64_t now_ms, struct site *site)
{
    if (site->id >= census->site_count || !site->live_count)
        return;
    const struct site_census *counted = &census->sites[site->id];
    if (counted->blocks) {
        site->blocks = g_array_copy(counted->blocks);
        g_array_sort(site->blocks, compare_blocks);
    }
    if (!counted->bytes_by_age)
        return;
    /* Each bucket is at least as old as its lower edge, plus the time since it was counted. */
    site->bytes_by_age = g_new0(uint64_t, AGE_BUCKETS);
    for (unsigned i = 0; i < AGE_BUCKETS; i++) {
        uint64_t edge_ms = i ? 1000ULL << (i - 1) : 0;
        site->bytes_by_age[age_bucket(edge_ms + minus_or_zero(now_ms, census->now_ms))] +=
            counted->bytes_by_age[i];
    }
}
