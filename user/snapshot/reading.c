#include "snapshot/reading.h"

#include "analysis/categories.h"
#include "base/error.h"
#include "runtime/runtime.h"
#include "snapshot/charges.h"
#include "snapshot/heap_tally.h"
#include "snapshot/landmarks.h"
#include "snapshot/unsampled.h"

#define UNWALKED_HEAP "malloc heap"

void map_append(struct process_snapshot *process, const struct map_entry *entry)
{
    struct map_entry copy = *entry;
    copy.path = process_snapshot_string(process, entry->path);
    copy.category = process_snapshot_string(process, entry->category);
    copy.owner = process_snapshot_string(process, entry->owner);
    g_array_append_val(process->map, copy);
}

static int compare_with_address(const void *entry, const void *address)
{
    const struct map_entry *range = entry;
    uint64_t wanted = *(const uint64_t *)address;
    return range->end <= wanted ? -1 : range->start > wanted;
}

/* A heap does not stop being one when the last traced block in it is freed. */
static bool was_heap(const struct reading *previous, const struct map_entry *entry)
{
    guint index;
    if (!previous ||
        !g_array_binary_search(previous->process->map, &entry->start, compare_with_address, &index))
        return false;
    const struct map_entry *earlier =
        &g_array_index(previous->process->map, struct map_entry, index);
    return earlier->end >= entry->end && g_strcmp0(earlier->owner, UNWALKED_HEAP) == 0;
}

/* What the last reading had in the entry's place as Anonymous Mappings, in resident bytes. */
static uint64_t was_anonymous(const struct reading *previous, const struct map_entry *entry)
{
    uint64_t bytes = 0;
    guint index;
    const GArray *map = previous ? previous->process->map : NULL;
    if (!map || !g_array_binary_search((GArray *)map, &entry->start, compare_with_address, &index))
        return 0;
    for (; index < map->len; index++) {
        const struct map_entry *earlier = &g_array_index(map, struct map_entry, index);
        if (earlier->start >= entry->end)
            break;
        uint64_t shared = MIN(earlier->end, entry->end) - MAX(earlier->start, entry->start);
        if (g_str_equal(earlier->category, CATEGORY_ANONYMOUS))
            bytes +=
                (unsigned __int128)earlier->resident * shared / (earlier->end - earlier->start);
    }
    return bytes;
}

/* A heap that no runtime can walk. If we saw it mapped and saw every call since, then all that the
 * traced blocks leave is free, or padding. Otherwise older blocks may be in it too. */
static void place_unwalked_heap(const struct reading_request *request, struct reading *reading,
                                struct piece *piece)
{
    struct map_entry *entry = &piece->entry;
    bool is_named = g_str_equal(entry->category, CATEGORY_UNTRACED_HEAP);
    if (piece->label || entry->site >= 0 || !(piece->is_plain || is_named))
        return;
    if (!is_named && !piece->made_by_allocator && !piece->has_blocks &&
        !was_heap(request->previous, entry))
        return;
    bool is_free = piece->made_by_allocator && request->saw_every_call;
    entry->category = is_free ? CATEGORY_ALLOCATOR_FREE : CATEGORY_UNTRACED_HEAP;
    entry->owner = UNWALKED_HEAP;
    if (!is_free)
        reading->process->heap.recognised += was_anonymous(request->previous, entry);
    *(is_free ? &reading->unwalked_free : &reading->unwalked_mixed) += piece->left.resident;
    categories_get(reading->process, entry->category)->resident_estimated |=
        piece->left.resident > 0;
}

static void settle_pieces(const struct reading_request *request, struct reading *reading,
                          GArray *pieces)
{
    for (guint i = 0; i < pieces->len; i++) {
        struct piece *piece = &g_array_index(pieces, struct piece, i);
        place_unwalked_heap(request, reading, piece);
        categories_add(reading->process, piece->entry.category, &piece->left);
        map_append(reading->process, &piece->entry);
    }
}

static struct reading *reading_new(const struct reading_request *request)
{
    const GArray *sites = request->cut->sites;
    struct reading *reading = g_new0(struct reading, 1);
    reading->process = process_snapshot_new();
    if (request->previous)
        reading->process->heap.recognised = request->previous->process->heap.recognised;
    reading->taken_ms = request->observation->now_ms;
    reading->site_count = sites->len;
    reading->sites = g_new0(struct site_reading, sites->len);
    reading->pinned = g_new0(uint64_t, sites->len);
    for (guint i = 0; i < sites->len; i++) {
        const struct site_totals *totals = &g_array_index(sites, struct site_totals, i);
        reading->sites[i].live_bytes = totals->live_bytes;
        reading->sites[i].accessible_bytes = totals->accessible_bytes;
    }
    return reading;
}

void reading_free(struct reading *reading)
{
    process_snapshot_unref(reading->process);
    g_free(reading->sites);
    g_free(reading->pinned);
    g_free(reading);
}

static struct reading *divide(const struct reading_request *request, struct survey *survey)
{
    struct reading *reading = reading_new(request);
    g_autoptr(GArray) pieces =
        layout_new(survey, request->rules, request->cut->regions, request->origins,
                   observation_has_allocator(request->observation));
    struct heap_tally *tally = heap_tally_new(survey, pieces);
    if (request->observation->ledger) {
        struct charges charges = {request, reading, survey->residency, pieces};
        charge_blocks(&charges);
        charge_pages(&charges);
        charge_regions(&charges);
    }
    heap_tally_settle(tally, reading->process, reading->pinned);
    heap_tally_free(tally);
    settle_pieces(request, reading, pieces);
    unsampled_share_out(reading);
    reading->process->threads = survey->threads->len;
    reading->complete = residency_is_complete(survey->residency);
    return reading;
}

struct reading *reading_take(const struct reading_request *request, GError **error)
{
    g_autoptr(GArray) mappings = maps_read_with_usage(request->target, error);
    if (!mappings)
        return NULL;
    struct residency *residency = residency_new(request->target, mappings, false);
    struct survey *survey = survey_new(request->target, mappings, residency);
    runtimes_survey(request->observation->runtimes, survey);
    landmarks_survey(survey, request->observation->modules);
    struct reading *reading = divide(request, survey);
    survey_free(survey);
    residency_free(residency);

    /* Once a process lets go of its memory, /proc reads as empty rather than failing. */
    if (target_status_number(request->target, "VmSize"))
        return reading;
    reading_free(reading);
    fail(error, "pid %d exited while it was being read", target_pid(request->target));
    return NULL;
}
