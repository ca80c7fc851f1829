#include "snapshot/figures.h"

#include "analysis/categories.h"
#include "base/units.h"

#include <math.h>

static void copy_reading(const struct reading *reading, struct process_snapshot *process)
{
    const struct process_snapshot *read = reading->process;
    process->threads = read->threads;
    process->heap = read->heap;
    for (guint i = 0; i < read->map->len; i++)
        map_append(process, &g_array_index(read->map, struct map_entry, i));
    for (guint i = 0; i < read->categories->len; i++) {
        const struct category *category = &g_array_index(read->categories, struct category, i);
        categories_add(process, category->name, &category->usage)->resident_estimated =
            category->resident_estimated;
    }
}

static bool is_estimated(const struct figures_source *source, const struct site_totals *totals)
{
    const struct observation *observation = source->observation;
    bool minimal = observation->level == LEVEL_MINIMAL;
    if (totals->doubtful_bytes || totals->key.sample_bytes || source->cut->statistics.refused)
        return true;
    if (totals->key.kind == SITE_MALLOC)
        return observation->lost_blocks || minimal;
    return observation->lost_ranges || (totals->key.kind == SITE_PAGES && !minimal);
}

static struct site describe_site(const struct figures_source *source, uint32_t id,
                                 struct process_snapshot *process)
{
    const struct site_totals *totals = &g_array_index(source->cut->sites, struct site_totals, id);
    const struct origin *origin = &g_array_index(source->origins, struct origin, id);
    const struct site_key *key = &totals->key;
    struct site site = {
        .id = id,
        .kind = key->kind,
        .category =
            process_snapshot_string(process, origin->placed ? origin->placed : origin->category),
        .tid = (pid_t)key->tid,
        .backtrace = backtrace_ref(origin->backtrace),
        .estimated = is_estimated(source, totals),
        .pooled =
            key->heap || (key->kind == SITE_PAGES && source->observation->level != LEVEL_MINIMAL),
        .live_bytes = totals->live_bytes,
        .live_count = totals->live_count,
        .total_bytes = totals->total_bytes,
        .total_count = totals->total_count,
        .peak_bytes = totals->peak_bytes,
        .live_variance = totals->live_variance,
        .total_variance = totals->total_variance,
        .doubtful_bytes = totals->doubtful_bytes,
        .usage = {totals->live_bytes,
                  key->kind == SITE_MMAP ? totals->accessible_bytes : totals->live_bytes},
    };
    const GPtrArray *allocators = source->observation->allocators;
    if (key->kind == SITE_MALLOC && allocators && key->allocator < allocators->len) {
        const struct allocator *allocator = allocators->pdata[key->allocator];
        site.allocator = process_snapshot_string(process, allocator->name);
    }
    if (key->tid) {
        g_autofree char *name = g_strndup(key->thread_name, sizeof key->thread_name);
        site.thread_name = process_snapshot_string(process, name);
    }
    return site;
}

/* With no reading to go by, whatever may be accessed is taken to be resident. */
static struct site_reading reading_of(const struct figures_source *source, const struct site *site)
{
    if (!source->reading) {
        struct weight guess = {.resident = site->usage.committed};
        return (struct site_reading){.weight = guess, .counted = guess};
    }
    return site->id < source->reading->site_count ? source->reading->sites[site->id]
                                                  : (struct site_reading){0};
}

/* Faults say who, and the pagemap says how much: a fault may bring a huge page, or the zero page.
 */
static void measure_pages(const struct figures_source *source, const struct site_reading *read,
                          struct site *site)
{
    if (!source->reading)
        return;
    uint64_t measured = read->weight.resident + read->weight.swap;
    site->live_bytes =
        site->live_bytes ? minus_or_zero(measured + site->live_bytes, read->live_bytes) : 0;
    site->live_count = site->live_bytes / getpagesize();
    site->usage.reserved = site->usage.committed = site->live_bytes;
    site->peak_bytes = MAX(site->peak_bytes, site->live_bytes);
    site->total_bytes = MAX(site->total_bytes, site->live_bytes);
}

/* The reading has counted mappings and pages as they were then, so only their change is added. */
static void count_site(const struct figures_source *source, const struct site *site,
                       const struct site_reading *read, struct process_snapshot *process)
{
    struct category *category = categories_get(process, site->category);
    struct usage *usage = &category->usage;
    if (site->pooled)
        return;
    category->estimated |= site->estimated;
    if (site->kind == SITE_MALLOC) {
        usage_add(usage, &(struct usage){site->live_bytes, site->live_bytes, read->counted.resident,
                                         read->counted.swap});
        category->malloc_bytes += site->live_bytes;
        category->malloc_count += site->live_count;
        category->malloc_variance += site->live_variance;
    } else if (site->kind == SITE_MMAP) {
        usage->reserved = minus_or_zero(usage->reserved + site->live_bytes, read->live_bytes);
        usage->committed =
            minus_or_zero(usage->committed + site->usage.committed, read->accessible_bytes);
        if (source->observation->level != LEVEL_MINIMAL)
            usage->resident += read->counted.resident;
    } else if (source->observation->level == LEVEL_MINIMAL) {
        usage->resident += read->counted.resident;
    }
    uint64_t live = g_array_index(source->cut->sites, struct site_totals, site->id).live_bytes;
    category->resident_estimated |= live != read->live_bytes;
}

static void keep_only_old(const struct census *census, struct site *site)
{
    if (!census->options->older_ms || site->kind == SITE_PAGES)
        return;
    struct site_census old =
        site->id < census->site_count ? census->sites[site->id] : (struct site_census){0};
    site->live_bytes = site->usage.reserved = MIN(old.bytes, site->live_bytes);
    site->live_count = MIN((uint64_t)round(old.count), site->live_count);
    site->live_variance = MIN(old.variance, site->live_variance);
    site->usage.committed = MIN(old.accessible_bytes, site->usage.committed);
    site->doubtful_bytes = MIN(site->doubtful_bytes, site->live_bytes);
}

static void add_site(const struct figures_source *source, uint32_t id,
                     struct process_snapshot *process)
{
    struct site site = describe_site(source, id, process);
    struct site_reading read = reading_of(source, &site);
    if (site.kind == SITE_PAGES)
        measure_pages(source, &read, &site);
    count_site(source, &site, &read, process);
    keep_only_old(source->census, &site);
    site.usage.resident = MIN(read.weight.resident, site.live_bytes);
    site.usage.swap = MIN(read.weight.swap, site.live_bytes);
    if (source->reading && id < source->reading->site_count && site.live_count)
        site.pinned_bytes = source->reading->pinned[id];
    census_describe(source->census, source->observation->now_ms, &site);
    g_array_append_val(process->sites, site);
}

/* Blocks that came or went since the reading came out of, or went back to, the free heap. */
static void balance_heap(const struct reading *reading, struct process_snapshot *process)
{
    uint64_t live = 0;
    for (guint i = 0; i < process->categories->len; i++)
        live += g_array_index(process->categories, struct category, i).malloc_bytes;
    uint64_t gained = minus_or_zero(live, reading->block_bytes);
    uint64_t lost = minus_or_zero(reading->block_bytes, live);
    struct category *spare =
        categories_add(process, CATEGORY_ALLOCATOR_FREE, &(struct usage){lost, lost, 0, 0});
    usage_take(&spare->usage, &(struct usage){gained, gained, 0, 0});
}

static void mark_and_total(const struct figures_source *source, struct process_snapshot *process)
{
    const struct observation *observation = source->observation;
    bool lost_blocks = observation->lost_blocks || source->cut->statistics.refused;
    for (guint i = 0; i < process->categories->len; i++) {
        struct category *category = &g_array_index(process->categories, struct category, i);
        bool is_heap = g_str_equal(category->name, CATEGORY_UNTRACED_HEAP) ||
                       g_str_has_prefix(category->name, "Allocator ");
        category->estimated |= is_heap && lost_blocks;
        /* Any category may have lost bytes to a site with no stack. */
        category->estimated |= source->cut->statistics.sites_merged;
        category->estimated |=
            process->sample_bytes && g_str_equal(category->name, CATEGORY_UNTRACED_HEAP);
        category->estimated |=
            observation->lost_ranges && g_str_equal(category->name, CATEGORY_ANONYMOUS);
        category->resident_estimated |= !source->reading || !source->reading->complete;
        process->rss_bytes += category->usage.resident;
        process->swap_bytes += category->usage.swap;
    }
}

void figures_fill(const struct figures_source *source, struct process_snapshot *process)
{
    if (source->reading)
        copy_reading(source->reading, process);
    for (guint id = 0; id < source->cut->sites->len; id++) {
        const struct site_totals *totals =
            &g_array_index(source->cut->sites, struct site_totals, id);
        const struct origin *origin = &g_array_index(source->origins, struct origin, id);
        if (!origin->makes_heap && !origin->lies_in_heap &&
            (totals->total_count || totals->live_bytes))
            add_site(source, id, process);
    }
    if (source->reading)
        balance_heap(source->reading, process);
    mark_and_total(source, process);
}
