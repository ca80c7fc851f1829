#include "ledger/ranges.h"

struct range {
    uint64_t start, end;
};

/* What was in a range. Its sites still count it as live. */
struct contents {
    uint64_t start;
    GArray *regions, *pages; /* struct owned_range */
};

static void contents_free(gpointer pointer)
{
    struct contents *contents = pointer;
    g_array_unref(contents->regions);
    g_array_unref(contents->pages);
    g_free(contents);
}

static uint64_t contents_cost(const struct contents *contents)
{
    return sizeof *contents + CONTAINER_OVERHEAD +
           ((uint64_t)contents->regions->len + contents->pages->len) * sizeof(struct owned_range);
}

void ranges_init(struct ranges *ranges, struct site_table *sites, uint64_t page_size)
{
    *ranges = (struct ranges){.holds = g_hash_table_new_full(NULL, NULL, NULL, contents_free),
                              .sites = sites,
                              .page_size = page_size};
    region_map_init(&ranges->regions, sites->account, sites->clock);
    page_map_init(&ranges->pages, sites->account, sites->clock, page_size);
}

void ranges_clear(struct ranges *ranges)
{
    GHashTableIter holds;
    g_hash_table_iter_init(&holds, ranges->holds);
    for (gpointer held; g_hash_table_iter_next(&holds, NULL, &held);)
        account_return(ranges->sites->account, contents_cost(held));
    g_hash_table_unref(ranges->holds);
    region_map_clear(&ranges->regions);
    page_map_clear(&ranges->pages);
}

static uint64_t round_up(const struct ranges *ranges, uint64_t address)
{
    uint64_t last_page = -ranges->page_size;
    return (MIN(address, last_page) + ranges->page_size - 1) & last_page;
}

/* Both ends round up, as the kernel's do for brk. A hold comes before the kernel has checked the
 * call's arguments, so they can be anything. */
static struct range range_of(const struct ranges *ranges, const struct ledger_event *event)
{
    uint64_t end = event->address + MIN(event->size, UINT64_MAX - event->address);
    return (struct range){round_up(ranges, event->address), round_up(ranges, end)};
}

static struct contents *take(struct ranges *ranges, struct range range)
{
    struct contents *contents = g_new(struct contents, 1);
    *contents = (struct contents){range.start, owned_ranges_new(), owned_ranges_new()};
    region_map_take(&ranges->regions, range.start, range.end, contents->regions);
    page_map_take(&ranges->pages, range.start, range.end, contents->pages);
    return contents;
}

static void write_off(struct ranges *ranges, const struct owned_range *piece, uint64_t kept_bytes)
{
    site_lose(ranges->sites, site_table_at(ranges->sites, piece->site),
              piece->end - piece->start - kept_bytes, piece->stamp);
}

static void write_off_all(struct ranges *ranges, const GArray *pieces)
{
    for (guint i = 0; i < pieces->len; i++)
        write_off(ranges, owned_range_at(pieces, i), 0);
}

static void drop(struct ranges *ranges, struct contents *contents)
{
    write_off_all(ranges, contents->regions);
    write_off_all(ranges, contents->pages);
    contents_free(contents);
}

/* Returns the part of the piece that falls within the target when origin is moved to its start. */
static struct owned_range shift(const struct owned_range *piece, uint64_t origin,
                                struct range target)
{
    uint64_t size = target.end - target.start;
    struct owned_range moved = *piece;
    moved.start = target.start + MIN(piece->start - origin, size);
    moved.end = target.start + MIN(piece->end - origin, size);
    return moved;
}

/* Puts the contents into the target and frees them. What is already there is newer, and stays. */
static void put(struct ranges *ranges, struct contents *contents, struct range target)
{
    for (guint i = 0; i < contents->regions->len; i++) {
        const struct owned_range *region = owned_range_at(contents->regions, i);
        struct owned_range moved = shift(region, contents->start, target);
        write_off(ranges, region, region_map_fill(&ranges->regions, &moved));
    }
    for (guint i = 0; i < contents->pages->len; i++) {
        const struct owned_range *run = owned_range_at(contents->pages, i);
        struct owned_range moved = shift(run, contents->start, target);
        write_off(ranges, run, page_map_fill(&ranges->pages, &moved));
    }
    contents_free(contents);
}

/* Gives the site those parts of the range that have no region. */
static void claim(struct ranges *ranges, struct range range, uint32_t number, bool accessible)
{
    if (!account_has_room(ranges->sites->account, REGION_COST)) {
        ranges->refused++;
        return;
    }
    struct owned_range region = {range.start, range.end, ranges->sites->clock->now, number,
                                 accessible};
    uint64_t bytes = region_map_fill(&ranges->regions, &region);
    struct site_entry *site = site_table_at(ranges->sites, number);
    site_gain(ranges->sites, site, bytes);
    site->total_count += bytes > 0;
}

void ranges_map(struct ranges *ranges, const struct ledger_event *event)
{
    struct range range = range_of(ranges, event);
    if (range.start == range.end)
        return;
    drop(ranges, take(ranges, range));
    claim(ranges, range, event->site, event->accessible);
}

void ranges_protect(struct ranges *ranges, const struct ledger_event *event)
{
    struct range range = range_of(ranges, event);
    g_autoptr(GArray) regions = owned_ranges_new();
    region_map_take(&ranges->regions, range.start, range.end, regions);
    for (guint i = 0; i < regions->len; i++) {
        owned_range_at(regions, i)->accessible = event->accessible;
        region_map_fill(&ranges->regions, owned_range_at(regions, i));
    }
}

void ranges_touch(struct ranges *ranges, const struct ledger_event *event)
{
    if (event->size == 0)
        return;
    struct owned_range run = {.start = event->address & -ranges->page_size,
                              .end = range_of(ranges, event).end,
                              .stamp = ranges->sites->clock->now,
                              .site = event->site};
    uint64_t bytes = page_map_fill(&ranges->pages, &run);
    struct site_entry *site = site_table_at(ranges->sites, event->site);
    site_gain(ranges->sites, site, bytes);
    site->total_count += bytes / ranges->page_size;
}

void ranges_discard(struct ranges *ranges, const struct ledger_event *event)
{
    struct range range = range_of(ranges, event);
    g_autoptr(GArray) runs = owned_ranges_new();
    page_map_take(&ranges->pages, range.start, range.end, runs);
    write_off_all(ranges, runs);
}

void ranges_hold(struct ranges *ranges, const struct ledger_event *event)
{
    ranges_release(ranges, event->tid);
    struct contents *held = take(ranges, range_of(ranges, event));
    account_take(ranges->sites->account, contents_cost(held));
    g_hash_table_insert(ranges->holds, GUINT_TO_POINTER(event->tid), held);
}

/* Returns what the thread held, or NULL. */
static struct contents *end_hold(struct ranges *ranges, uint32_t tid)
{
    gpointer held = NULL;
    if (g_hash_table_steal_extended(ranges->holds, GUINT_TO_POINTER(tid), NULL, &held))
        account_return(ranges->sites->account, contents_cost(held));
    return held;
}

void ranges_release(struct ranges *ranges, uint32_t tid)
{
    struct contents *held = end_hold(ranges, tid);
    if (held)
        drop(ranges, held);
}

void ranges_restore(struct ranges *ranges, uint32_t tid)
{
    struct contents *held = end_hold(ranges, tid);
    if (held)
        put(ranges, held, (struct range){held->start, UINT64_MAX});
}

void ranges_move(struct ranges *ranges, const struct ledger_event *event)
{
    struct range target = range_of(ranges, event);
    drop(ranges, take(ranges, target));

    /* mremap grows one mapping, so the new part has the protection of the old. */
    bool accessible = true;
    struct contents *held = end_hold(ranges, event->tid);
    if (held) {
        if (held->regions->len)
            accessible = owned_range_at(held->regions, held->regions->len - 1)->accessible;
        put(ranges, held, target);
    }
    claim(ranges, target, event->site, accessible);
}

GArray *ranges_copy_regions(const struct ranges *ranges)
{
    GArray *spans =
        g_array_sized_new(false, false, sizeof(struct span), g_tree_nnodes(ranges->regions.tree));
    region_map_copy(&ranges->regions, spans);
    return spans;
}

GArray *ranges_copy_held_regions(const struct ranges *ranges)
{
    GArray *spans = g_array_new(false, false, sizeof(struct span));
    GHashTableIter holds;
    g_hash_table_iter_init(&holds, ranges->holds);
    for (gpointer value; g_hash_table_iter_next(&holds, NULL, &value);) {
        const struct contents *held = value;
        for (guint i = 0; i < held->regions->len; i++) {
            struct span span =
                region_export(owned_range_at(held->regions, i), ranges->sites->clock);
            g_array_append_val(spans, span);
        }
    }
    return spans;
}
