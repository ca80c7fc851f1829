#include "snapshot/notes.h"

#include "analysis/categories.h"
#include "base/sampling.h"
#include "base/units.h"
#include "snapshot/pacer.h"

#define NOTABLE_SIZE MB
#define NOTABLE_GROWTH (16 * MB)

static bool is_go(const struct observation *observation)
{
    for (guint i = 0; observation->modules && i < observation->modules->len; i++) {
        if (module_is_go(g_array_index(observation->modules, struct loaded_module, i).module))
            return true;
    }
    return false;
}

uint64_t notes_unexplained(const struct reading *reading, const struct observation *observation)
{
    const struct process_snapshot *process = reading->process;
    const struct category *untraced = process_snapshot_category(process, CATEGORY_UNTRACED_HEAP);
    const struct category *anonymous = process_snapshot_category(process, CATEGORY_ANONYMOUS);
    uint64_t bytes =
        (untraced ? untraced->usage.resident : 0) + (anonymous ? anonymous->usage.resident : 0);
    if (observation_has_allocator(observation) && !is_go(observation))
        return bytes;
    /* Here a mapping's site is only the allocator asking for more, which explains nothing. */
    for (guint i = 0; i < process->map->len; i++) {
        const struct map_entry *entry = &g_array_index(process->map, struct map_entry, i);
        if (entry->site >= 0 && !entry->owner && *entry->path != '/')
            bytes += entry->resident;
    }
    return bytes;
}

/* What sampling misses, or counts too much, shows in Untraced Heap. It is twice the margin since
 * growth is a difference of two readings. */
static uint64_t sampling_noise(const struct process_snapshot *process)
{
    uint64_t bytes = process->sample_bytes;
    double variance = (double)bytes * (double)bytes;
    for (guint i = 0; i < process->categories->len; i++) {
        const struct category *category = &g_array_index(process->categories, struct category, i);
        bytes += category->malloc_bytes;
        variance += category->malloc_variance;
    }
    return 2 * sampling_margin(bytes, variance);
}

static void note_sampling(struct process_snapshot *process)
{
    if (process->sample_bytes)
        process_snapshot_note(process,
                              "Malloc figures are estimates from one sample in about %s. The truth "
                              "is within the margin (±) 19 times in 20.",
                              units_size(process->sample_bytes, 0).text);
}

static void note_unseen_allocator(const struct observation *observation, uint64_t growth,
                                  struct process_snapshot *process)
{
    if (observation->level == LEVEL_MINIMAL || observation->lost_blocks ||
        growth < NOTABLE_GROWTH + sampling_noise(process))
        return;
    struct figure size = units_size(growth, 0);
    if (is_go(observation))
        process_snapshot_note(process,
                              "Memory grew by %s outside malloc, as Go's own heap does; "
                              "--level minimal shows who touches it.",
                              size.text);
    else
        process_snapshot_note(
            process,
            "Memory grew by %s with no traced call to explain it: an allocator that is not "
            "probed, older memory touched for the first time, or sizes that were filtered out. "
            "Try --level minimal, or name the allocator with -O or --pool.",
            size.text);
}

static uint64_t unread_bytes(const struct figures_source *source)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < source->cut->sites->len; i++) {
        const struct site_totals *totals =
            &g_array_index(source->cut->sites, struct site_totals, i);
        bool was_read = i < source->reading->site_count;
        if (totals->key.kind != SITE_MMAP && !totals->key.heap)
            bytes += minus_or_zero(totals->live_bytes,
                                   was_read ? source->reading->sites[i].live_bytes : 0);
    }
    return bytes;
}

static void note_age(const struct figures_source *source, struct process_snapshot *process)
{
    uint64_t age_ms = minus_or_zero(source->observation->now_ms, source->reading->taken_ms);
    struct figure age = units_time((double)age_ms / 1000);
    uint64_t unread = unread_bytes(source);
    g_autofree char *since =
        unread < NOTABLE_SIZE
            ? g_strdup("")
            : g_strdup_printf(", and leave out %s allocated since", units_size(unread, 0).text);
    if (process->exited)
        process_snapshot_note(process,
                              "Resident figures are from the last reading, %s before the end%s.",
                              age.text, since);
    else if (source->is_stale)
        process_snapshot_note(
            process, "Resident figures are %s old%s: reading them is kept to %d%% of a core.",
            age.text, since, PACE_PERCENT);
}

static void note_reading(const struct reading *reading, struct process_snapshot *process)
{
    uint64_t hugetlb = 0;
    for (guint i = 0; i < process->map->len; i++)
        hugetlb += g_array_index(process->map, struct map_entry, i).hugetlb;
    if (hugetlb)
        process_snapshot_note(process, "%s of hugetlb pages are not part of RSS.",
                              units_size(hugetlb, 0).text);
    if (!reading->complete)
        process_snapshot_note(process, "Part of the pagemap could not be read, so how RSS divides "
                                       "within a mapping is an estimate.");
    if (reading->unwalked_free >= NOTABLE_SIZE)
        process_snapshot_note(process,
                              "%s of Allocator Free is an upper bound: it is what the allocator's "
                              "mappings hold beyond the live blocks, padding included.",
                              units_size(reading->unwalked_free, 0).text);
    if (reading->unwalked_mixed >= NOTABLE_SIZE)
        process_snapshot_note(
            process,
            "This allocator's heap cannot be read from outside, so %s of Untraced "
            "Heap is an upper bound on both its older blocks and its free memory.",
            units_size(reading->unwalked_mixed, 0).text);
}

static void note_level(struct process_snapshot *process)
{
    if (process->level == LEVEL_MINIMAL)
        process_snapshot_note(process, "Pages are charged to the stack that first touched them: a "
                                       "strong hint of who owns them, not proof.");
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        if (site_is_frozen(process, site) && site->live_bytes) {
            process_snapshot_note(process,
                                  "The %s sites are from an earlier level, and are no longer kept "
                                  "up to date.",
                                  site_kind_name(site->kind));
            return;
        }
    }
}

void notes_add_merged_sites(const struct ledger_statistics *books, struct process_snapshot *process)
{
    if (books->sites_merged)
        process_snapshot_note(
            process, "The tracer had no memory for more stacks, so the bytes of later ones "
                     "have no stack, and may be under the wrong category; raise --max-memory.");
}

void notes_add(const struct figures_source *source, uint64_t unexplained_growth,
               struct process_snapshot *process)
{
    if (source->reading) {
        note_age(source, process);
        note_reading(source->reading, process);
    } else {
        process_snapshot_note(process, "The process could not be read while it ran, so only traced "
                                       "memory is shown and its resident size is an estimate.");
    }
    if (!source->observation->ledger)
        return;
    note_level(process);
    note_sampling(process);
    notes_add_merged_sites(&source->cut->statistics, process);
    if (source->cut->statistics.refused)
        process_snapshot_note(process,
                              "The tracer's memory was spent, so %s went unbooked; raise "
                              "--max-memory, or use --sample.",
                              units_count_of(source->cut->statistics.refused, "event").text);
    else
        note_unseen_allocator(source->observation, unexplained_growth, process);
}
