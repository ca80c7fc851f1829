/* The readers' side. It copies under the lock, and does all else outside it. */
#include "ledger/books.h"

static struct span *span_at(const GArray *spans, guint index)
{
    return &g_array_index(spans, struct span, index);
}

static gint compare_spans(gconstpointer left, gconstpointer right)
{
    return compare_starts(left, right, NULL);
}

/* Returns the regions with the held ones among them. A held region that overlaps another is left
 * out: its addresses have been handed out again, so it is gone. */
static GArray *interleave(const GArray *regions, GArray *held)
{
    GArray *all = g_array_sized_new(false, false, sizeof(struct span), regions->len + held->len);
    g_array_sort(held, compare_spans);
    guint next = 0;
    for (guint i = 0; i < held->len; i++) {
        const struct span *span = span_at(held, i);
        while (next < regions->len && span_at(regions, next)->start < span->end)
            g_array_append_vals(all, span_at(regions, next++), 1);
        if (all->len == 0 || span_at(all, all->len - 1)->end <= span->start)
            g_array_append_vals(all, span, 1);
    }
    if (next < regions->len)
        g_array_append_vals(all, span_at(regions, next), regions->len - next);
    return all;
}

static void count_regions(struct ledger_cut *cut)
{
    const struct span *previous = NULL;
    for (guint i = 0; i < cut->regions->len; i++) {
        const struct span *region = span_at(cut->regions, i);
        struct site_totals *site = &g_array_index(cut->sites, struct site_totals, region->site);
        if (!previous || previous->end != region->start || previous->site != region->site)
            site->live_count++;
        if (region->accessible)
            site->accessible_bytes += region->end - region->start;
        previous = region;
    }
    cut->statistics.regions = cut->regions->len;
}

static void count_pages(struct ledger_cut *cut, uint64_t page_size)
{
    for (guint i = 0; i < cut->sites->len; i++) {
        struct site_totals *site = &g_array_index(cut->sites, struct site_totals, i);
        if (site->key.kind == SITE_PAGES) {
            site->live_count = site->live_bytes / page_size;
            cut->statistics.pages += site->live_count;
        }
    }
}

void ledger_cut(struct ledger *ledger, struct ledger_cut *cut)
{
    g_mutex_lock(&ledger->lock);
    cut->sites = site_table_copy(&ledger->sites);
    g_autoptr(GArray) regions = ranges_copy_regions(&ledger->ranges);
    g_autoptr(GArray) held = ranges_copy_held_regions(&ledger->ranges);
    cut->statistics = (struct ledger_statistics){
        .sites = cut->sites->len,
        .refused = ledger->ranges.refused + ledger->ranges.pages.refused,
        .memory_bytes = ledger->account.bytes,
        .sites_merged = ledger->sites.merged,
    };
    heaps_count(&ledger->heaps, &cut->statistics);
    g_mutex_unlock(&ledger->lock);

    cut->regions = interleave(regions, held);
    count_regions(cut);
    count_pages(cut, ledger->ranges.page_size);
}

void ledger_cut_clear(struct ledger_cut *cut)
{
    g_clear_pointer(&cut->sites, g_array_unref);
    g_clear_pointer(&cut->regions, g_array_unref);
}

void ledger_visit_blocks(struct ledger *ledger,
                         void (*visit)(const struct block *blocks, size_t count, void *context),
                         void *context)
{
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(struct block));
    for (unsigned heap = 0; heap < HEAP_COUNT; heap++) {
        bool in_use = true;
        for (unsigned shard = 0; in_use && shard < BLOCK_SHARDS; shard++) {
            g_array_set_size(blocks, 0);
            g_mutex_lock(&ledger->lock);
            in_use = heaps_copy_shard(&ledger->heaps, heap, shard, blocks);
            g_mutex_unlock(&ledger->lock);
            if (blocks->len)
                visit(&g_array_index(blocks, struct block, 0), blocks->len, context);
        }
    }
}

void ledger_visit_pages(struct ledger *ledger,
                        void (*visit)(const struct span *runs, size_t count, void *context),
                        void *context)
{
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct span));
    uint64_t cursor = 0;
    for (bool more = true; more;) {
        g_array_set_size(runs, 0);
        g_mutex_lock(&ledger->lock);
        more = page_map_copy_some(&ledger->ranges.pages, &cursor, runs);
        g_mutex_unlock(&ledger->lock);
        if (runs->len)
            visit(span_at(runs, 0), runs->len, context);
    }
}
