#include "analysis/calls.h"

#include "analysis/categories.h"
#include "analysis/rank.h"
#include "snapshot/naming.h"

void site_sum_add(struct site_sum *sum, const struct site *site)
{
    struct site *all = &sum->site;
    if (!sum->count++) {
        *all = *site;
        return;
    }
    all->estimated |= site->estimated;
    all->live_bytes += site->live_bytes;
    all->live_count += site->live_count;
    all->live_variance += site->live_variance;
    all->total_bytes += site->total_bytes;
    all->total_count += site->total_count;
    all->doubtful_bytes += site->doubtful_bytes;
    all->pinned_bytes += site->pinned_bytes;
    all->resident_change += site->resident_change;
    all->growth_bytes_per_second += site->growth_bytes_per_second;
    usage_add(&all->usage, &site->usage);
}

bool calls_are_same(const struct site *a, const struct site *b)
{
    const struct backtrace *left = a->backtrace, *right = b->backtrace;
    uint32_t i = backtrace_library_call(left), k = backtrace_library_call(right);
    if (i == left->depth || left->depth - i != right->depth - k || a->kind != b->kind ||
        a->tid != b->tid || a->pooled != b->pooled || g_strcmp0(a->category, b->category) != 0 ||
        !frame_same_function(left->frames[i], right->frames[k]))
        return false;
    while (++i < left->depth)
        if (!frame_same_place(left->frames[i], right->frames[++k]))
            return false;
    return true;
}

static guint hash_call(const void *key)
{
    const struct backtrace *stack = ((const struct site *)key)->backtrace;
    guint hash = 0;
    for (uint32_t i = backtrace_library_call(stack) + 1; i < stack->depth; i++)
        hash = hash * 31 + (guint)stack->frames[i]->address + stack->frames[i]->line;
    return hash;
}

static gboolean can_merge(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return a->verdict == b->verdict && calls_are_same(a, b);
}

GArray *calls_merge(const GPtrArray *sites)
{
    GArray *sums = g_array_new(FALSE, TRUE, sizeof(struct site_sum));
    g_autoptr(GHashTable) places = g_hash_table_new(hash_call, can_merge); /* to 1 + an index */
    for (guint i = 0; i < sites->len; i++) {
        struct site *site = sites->pdata[i];
        bool in_call = site->kind != SITE_KERNEL &&
                       backtrace_library_call(site->backtrace) < site->backtrace->depth;
        guint place = in_call ? GPOINTER_TO_UINT(g_hash_table_lookup(places, site)) : 0;
        if (!place) {
            place = g_array_set_size(sums, sums->len + 1)->len;
            if (in_call)
                g_hash_table_insert(places, site, GUINT_TO_POINTER(place));
        }
        site_sum_add(&g_array_index(sums, struct site_sum, place - 1), site);
    }
    g_array_sort(sums, rank_compare);
    return sums;
}
