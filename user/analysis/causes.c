#include "analysis/causes.h"

#include "analysis/java_causes.h"
#include "analysis/rank.h"
#include "base/units.h"
#include "snapshot/naming.h"

#include <unistd.h>

#define MAX_CAUSES 32
/* Further out than this, a shared caller says little of what two sites have in common. */
#define NEAR_FRAMES 10
#define LEAST_MAPPED_BLOCK (128 * KB)
#define LEAST_USABLE_SIZE 24
#define ALIGNMENT 16

static const char ADDERS[] =
    "^[^<]*(dict|hash|table|map|list|tree|cache|queue|array|vec)[^<]*(add|insert|put|append|push)|"
    "(^|::)(push_back|push_front|emplace|try_emplace|insert)";

static bool is_usable_size_of(uint64_t usable, uint64_t size)
{
    uint64_t slack = size >= LEAST_MAPPED_BLOCK ? getpagesize() + ALIGNMENT : ALIGNMENT;
    return usable >= size && (usable - size < slack || usable == LEAST_USABLE_SIZE);
}

static uint64_t older_blocks(const struct heap_summary *heap, uint64_t size, unsigned *matched)
{
    for (unsigned i = 0; i < COMMON_SIZES; i++) {
        const struct size_count *common = &heap->common_sizes[i];
        if (is_usable_size_of(common->size, size) && !(*matched >> i & 1)) {
            *matched |= 1U << i;
            return common->size * common->count;
        }
    }
    return 0;
}

static uint64_t older_mappings(const GArray *map, uint64_t size)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < map->len; i++) {
        const struct map_entry *entry = &g_array_index(map, struct map_entry, i);
        if (entry->end - entry->start == size && g_str_equal(entry->category, CATEGORY_ANONYMOUS))
            bytes += size;
    }
    return bytes;
}

static uint64_t older_bytes(const struct process_snapshot *process, const struct site *site,
                            unsigned *matched)
{
    if (process->from_start || site->estimated || site->pooled || !site->live_count)
        return 0;
    uint64_t size = site->live_bytes / site->live_count;
    if (site->kind == SITE_MALLOC)
        return older_blocks(&process->heap, size, matched);
    return site->kind == SITE_MMAP ? older_mappings(process->map, size) : 0;
}

uint64_t causes_older_bytes(const struct process_snapshot *process, const struct site *site)
{
    return older_bytes(process, site, &(unsigned){0});
}

/* Returns how many frames of the first stack lie beyond the innermost function that both pass on
 * the same way, or 0 unless that is near to both sites. */
static uint32_t frames_beyond_fork(const struct backtrace *a, const struct backtrace *b)
{
    uint32_t i = a->depth, k = b->depth;
    while (i && k && frame_same_place(a->frames[i - 1], b->frames[k - 1]))
        i--, k--;
    if (i && k && frame_same_function(a->frames[i - 1], b->frames[k - 1]))
        i--, k--;
    if (i == a->depth || i > backtrace_origin(a) + NEAR_FRAMES ||
        k > backtrace_origin(b) + NEAR_FRAMES || !a->frames[i]->function ||
        frame_is_plumbing(a->frames[i]))
        return 0;
    /* Everything is under main, or under a thread's own function. */
    return i + 1 < backtrace_own_depth(a) ? a->depth - 1 - i : 0;
}

struct gathering {
    struct cause cause;
    uint32_t beyond; /* the frames of the first site's stack that are further out than `under` */
    unsigned matched_sizes; /* a bit for each of the heap's common sizes in older_bytes */
};

static bool are_related(const struct cause *cause, const struct site *site)
{
    const struct site *first = &cause->sum.site;
    if (cause->is_one_call)
        return calls_are_same(first, site);
    return first->kind == site->kind && g_strcmp0(first->category, site->category) == 0 &&
           frames_beyond_fork(first->backtrace, site->backtrace);
}

static void add_site(struct gathering *gathering, const struct process_snapshot *process,
                     const struct site *site)
{
    struct cause *cause = &gathering->cause;
    const struct site *first = &cause->sum.site;
    if (!cause->sum.count) {
        cause->is_one_call = backtrace_library_call(site->backtrace) < site->backtrace->depth;
    } else if (!cause->is_one_call) {
        /* The header of a large block is not worth a mention. */
        if (site->growth_bytes_per_second < first->growth_bytes_per_second / 100)
            return;
        uint32_t beyond = frames_beyond_fork(first->backtrace, site->backtrace);
        gathering->beyond = cause->under ? MIN(gathering->beyond, beyond) : beyond;
        cause->under = first->backtrace->frames[first->backtrace->depth - 1 - gathering->beyond];
    }
    site_sum_add(&cause->sum, site);
    if (site->kind == SITE_MALLOC || cause->sum.count == 1)
        cause->older_bytes += older_bytes(process, site, &gathering->matched_sizes);
}

static const struct frame *find_adder(const GRegex *adders, const struct site *site)
{
    const struct backtrace *stack = site->backtrace;
    uint32_t i = MIN(backtrace_origin(stack) + 1, stack->depth);
    while (site->kind == SITE_MALLOC && i-- > 0) {
        const struct frame *frame = stack->frames[i];
        if (frame->function && g_regex_match(adders, frame->function, 0, NULL))
            return frame;
    }
    return NULL;
}

GArray *causes_of(const struct process_snapshot *process)
{
    struct gathering gatherings[MAX_CAUSES] = {0};
    unsigned count = 0;
    g_autoptr(GRegex) adders = g_regex_new(ADDERS, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        if (site->verdict != VERDICT_GROWING)
            break;
        if (java_bound_of_site(process, site))
            continue;
        unsigned place = 0;
        while (place < count && !are_related(&gatherings[place].cause, site))
            place++;
        if (place == MAX_CAUSES)
            continue;
        count += place == count;
        add_site(&gatherings[place], process, site);
        struct cause *cause = &gatherings[place].cause;
        if (!cause->is_one_call && !cause->adder)
            cause->adder = find_adder(adders, site);
    }

    GArray *causes = g_array_sized_new(FALSE, FALSE, sizeof(struct cause), count);
    for (unsigned i = 0; i < count; i++)
        g_array_append_val(causes, gatherings[i].cause);
    g_array_sort(causes, rank_compare);
    return causes;
}
