#include "analysis/rank.h"

double site_resident_rate(const struct site *site)
{
    if (site->verdict != VERDICT_GROWING || !site->live_bytes)
        return 0;
    double share = (double)(site->usage.resident + site->usage.swap) / (double)site->live_bytes;
    return site->growth_bytes_per_second * MIN(share, 1);
}

#define LARGER_FIRST(a, b) (((a) < (b)) - ((a) > (b)))

bool site_is_file_backed(const struct site *site)
{
    return site->kind == SITE_MMAP && (g_strcmp0(site->category, CATEGORY_EXECUTABLES) == 0 ||
                                       g_strcmp0(site->category, CATEGORY_MAPPED_FILES) == 0);
}

int rank_compare(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    const int orders[] = {
        LARGER_FIRST(a->verdict == VERDICT_GROWING, b->verdict == VERDICT_GROWING),
        LARGER_FIRST(site_resident_rate(a), site_resident_rate(b)),
        LARGER_FIRST(!site_is_file_backed(a), !site_is_file_backed(b)),
        LARGER_FIRST(MAX(a->resident_change, 0), MAX(b->resident_change, 0)),
        LARGER_FIRST(a->usage.resident, b->usage.resident),
        LARGER_FIRST(a->live_bytes, b->live_bytes),
        LARGER_FIRST(a->total_bytes, b->total_bytes),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
        if (orders[i])
            return orders[i];
    return LARGER_FIRST(b->id, a->id);
}

void rank_sites(struct process_snapshot *process)
{
    g_array_sort(process->sites, rank_compare);
}

static int by_total(const void *left, const void *right)
{
    const struct site *const *a = left, *const *b = right;
    return LARGER_FIRST((*a)->total_bytes, (*b)->total_bytes);
}

GPtrArray *rank_shown_sites(const struct process_snapshot *process, bool ignore_free)
{
    GPtrArray *shown = g_ptr_array_new();
    for (guint i = 0; process->level != LEVEL_SUMMARY && i < process->sites->len; i++) {
        struct site *site = &g_array_index(process->sites, struct site, i);
        if (ignore_free ? site->total_count : site->live_bytes || site->live_count)
            g_ptr_array_add(shown, site);
    }
    if (ignore_free)
        g_ptr_array_sort(shown, by_total);
    return shown;
}
