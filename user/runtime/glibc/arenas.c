/* The main arena is found in the library's data by its last bin, which is never used and so points
 * at itself. The others are on a ring from it. */
#include "runtime/glibc/private.h"

#define HEAP_SIZE (UINT64_C(64) << 20)
#define MAX_ARENAS 65536
#define MAX_HINTS 1024
#define MAX_GROWTH (16 * HEAP_SIZE) /* of the main heap, since its mappings were read */

/* struct malloc_state, from its member top on. */
struct arena_body {
    uint64_t top, last_remainder;
    uint64_t bins[127][2];
    uint64_t bin_map[2];
    uint64_t next, next_free, attached_threads, system_bytes, max_system_bytes;
};

/* What comes before top differs: 2.27 added a word, and 2.43 dropped the fast bins. */
static const struct arena_layout {
    unsigned top_offset;
    bool has_fast_bins;
} LAYOUTS[] = {{96, true}, {88, true}, {8, false}};

struct heap_info {
    uint64_t arena, previous, size, accessible_size;
};

struct arena {
    uint64_t address, body_address, top, system_bytes;
};

static bool is_arena_body(const struct arena_body *body, uint64_t address)
{
    uint64_t last_bin = address + offsetof(struct arena_body, bins[126]) - CHUNK_HEADER;
    return body->bins[126][0] == last_bin && body->bins[126][1] == last_bin;
}

/* Returns a new array of struct arena, the main one first; NULL unless the ring closes. */
static GArray *read_ring(struct residency *residency, uint64_t main, unsigned top_offset)
{
    g_autoptr(GArray) arenas = g_array_new(FALSE, FALSE, sizeof(struct arena));
    struct arena_body body;
    for (uint64_t address = main; arenas->len < MAX_ARENAS; address = body.next) {
        if (!residency_read(residency, address + top_offset, &body, sizeof body) ||
            !is_arena_body(&body, address + top_offset))
            return NULL;
        struct arena arena = {address, address + top_offset, body.top, body.system_bytes};
        g_array_append_val(arenas, arena);
        if (body.next == main)
            return g_steal_pointer(&arenas);
        if (body.next % HEAP_SIZE > 2 * sizeof(struct heap_info))
            return NULL;
    }
    return NULL;
}

/* What is not resident reads as zero; a page that malloc has written is resident. */
static uint64_t *read_data(const struct glibc *glibc, struct residency *residency)
{
    char *data = g_malloc0(glibc->data_end - glibc->data_start + 1);
    for (uint64_t at = glibc->data_start; (at = residency_next(residency, at)) < glibc->data_end;) {
        size_t got = residency_read_some(residency, at, data + (at - glibc->data_start),
                                         glibc->data_end - at);
        at = page_ceiling(at + MAX(got, 1));
    }
    return (uint64_t *)data;
}

static GArray *find_arenas(const struct glibc *glibc, struct residency *residency,
                           const uint64_t *data, const struct arena_layout **layout)
{
    unsigned tries = 0;
    for (uint64_t at = glibc->data_start; at + sizeof(struct arena_body) <= glibc->data_end;
         at += sizeof *data) {
        if (!is_arena_body((const void *)&data[(at - glibc->data_start) / sizeof *data], at))
            continue;
        for (*layout = LAYOUTS; *layout < LAYOUTS + G_N_ELEMENTS(LAYOUTS); ++*layout) {
            GArray *arenas =
                read_ring(residency, at - (*layout)->top_offset, (*layout)->top_offset);
            if (arenas)
                return arenas;
        }
        if (++tries > 1024)
            break;
    }
    return NULL;
}

/* Where the anonymous mappings that follow on from the address end. */
static uint64_t end_of_anonymous(const GArray *mappings, uint64_t address)
{
    for (const struct mapping *mapping;
         (mapping = maps_find(mappings, address)) && !mapping->inode;)
        address = mapping->end;
    return address;
}

bool glibc_is_anonymous(const GArray *mappings, uint64_t start, uint64_t end)
{
    while (start < end) {
        const struct mapping *mapping = maps_find(mappings, start);
        if (!mapping || mapping->inode)
            return false;
        start = mapping->end;
    }
    return true;
}

/* malloc's parameters hold the bytes in mapped chunks, their peak, and then the heap's base. */
static bool may_be_heap_base(const uint64_t *word)
{
    return *word && word[-2] <= word[-1] && word[-2] == page_floor(word[-2]);
}

/* The size of the top chunk would tell the base too, but in a growing heap that moves as we read.
 */
static const uint64_t *find_heap_base(const struct glibc *glibc, const GArray *mappings,
                                      const uint64_t *data, const struct arena *arena)
{
    const uint64_t *base = NULL;
    for (size_t i = 2; i < (glibc->data_end - glibc->data_start) / sizeof *data; i++) {
        uint64_t end = data[i] + arena->system_bytes;
        if (data[i] > arena->top || end <= arena->top || end != page_floor(end) ||
            !may_be_heap_base(&data[i]))
            continue;
        if ((!base || data[i] < *base) &&
            glibc_is_anonymous(mappings, page_ceiling(data[i]), page_ceiling(data[i]) + 1))
            base = &data[i];
    }
    return base;
}

static uint64_t align_chunk(uint64_t address)
{
    return (address + CHUNK_ALIGNMENT - 1) & -(uint64_t)CHUNK_ALIGNMENT;
}

static void add_scattered_segments(struct glibc *glibc, struct survey *survey, const uint64_t *data,
                                   const struct arena *arena)
{
    g_autoptr(GArray) hints = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GPtrArray) bases = g_ptr_array_new();
    for (size_t i = 2; i < (glibc->data_end - glibc->data_start) / sizeof *data; i++) {
        uint64_t at = glibc->data_start + i * sizeof *data, first = align_chunk(data[i]);
        if (may_be_heap_base(&data[i]) && at - arena->body_address >= sizeof(struct arena_body) &&
            hints->len < MAX_HINTS && glibc_is_anonymous(survey->mappings, first, first + 1)) {
            g_array_append_val(hints, first);
            g_ptr_array_add(bases, (void *)&data[i]);
        }
    }
    glibc_find_scattered(glibc, survey, hints, arena->top, arena->system_bytes);
    for (guint i = 0; i < bases->len; i++) {
        const uint64_t *base = bases->pdata[i];
        if (glibc_starts_run(glibc, *base))
            glibc->mapped_bytes = base[-2];
    }
}

static bool is_scattered(struct residency *residency, const struct arena *arena)
{
    const uint32_t not_contiguous = 2;
    uint32_t flags;
    return residency_read(residency, arena->address + sizeof flags, &flags, sizeof flags) &&
           flags & not_contiguous;
}

static void add_main_segment(struct glibc *glibc, struct survey *survey, const uint64_t *data,
                             const struct arena *arena)
{
    const uint64_t *base = find_heap_base(glibc, survey->mappings, data, arena);
    if (!base)
        return;
    uint64_t end = *base + arena->system_bytes;
    if (end > end_of_anonymous(survey->mappings, page_ceiling(*base)) + MAX_GROWTH)
        return;
    struct segment segment = {page_floor(*base), end, align_chunk(*base), end, end,
                              .has_top = true};
    g_array_append_val(glibc->segments, segment);
    glibc->mapped_bytes = base[-2];
}

static void add_heap_segments(struct glibc *glibc, struct survey *survey, const struct arena *arena,
                              uint32_t number)
{
    uint64_t header_size = arena->address % HEAP_SIZE, last = arena->top & -HEAP_SIZE;
    struct heap_info heap;
    for (uint64_t start = last; start && glibc->segments->len < survey->mappings->len + MAX_ARENAS;
         start = heap.previous) {
        if (start % HEAP_SIZE || !residency_read(survey->residency, start, &heap, sizeof heap) ||
            heap.arena != arena->address || heap.size > heap.accessible_size ||
            heap.accessible_size > HEAP_SIZE || heap.size < (uint64_t)getpagesize())
            return;
        bool holds_arena = start + header_size == arena->address;
        struct segment segment = {
            .start = start,
            .limit = start + HEAP_SIZE,
            .first = holds_arena ? align_chunk(arena->body_address + sizeof(struct arena_body))
                                 : start + header_size,
            .end = start + heap.size,
            .accessible_end = start + heap.accessible_size,
            .arena = number,
            .has_top = start == last,
        };
        g_array_append_val(glibc->segments, segment);
    }
}

static int compare_with_segment(const void *segment, const void *address)
{
    const struct segment *range = segment;
    uint64_t wanted = *(const uint64_t *)address;
    return range->limit <= wanted ? -1 : range->start > wanted;
}

static int compare_segments(const void *a, const void *b)
{
    const struct segment *left = a, *right = b;
    return (left->start > right->start) - (left->start < right->start);
}

void glibc_sort_segments(GArray *segments)
{
    g_array_sort(segments, compare_segments);
}

struct segment *glibc_segment(GArray *segments, uint64_t address)
{
    guint index;
    if (!g_array_binary_search(segments, &address, compare_with_segment, &index))
        return NULL;
    return &g_array_index(segments, struct segment, index);
}

static void label_segments(struct glibc *glibc, struct survey *survey)
{
    glibc_sort_segments(glibc->segments);
    for (guint i = 0; i < glibc->segments->len; i++) {
        const struct segment *segment = &g_array_index(glibc->segments, struct segment, i);
        g_autofree char *owner = g_strdup_printf("malloc arena %u", segment->arena);
        survey_label(survey, &(struct label){.kind = LABEL_HEAP,
                                             .start = segment->start,
                                             .end = segment->limit,
                                             .category = CATEGORY_UNTRACED_HEAP,
                                             .owner = owner});
        glibc_learn_cache(glibc, survey->residency, segment->first);
    }
}

static void mark_fast_bins(struct glibc *glibc, struct residency *residency, const GArray *arenas)
{
    g_autoptr(GArray) heads = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (guint i = 0; i < arenas->len; i++) {
        uint64_t bins[FAST_BINS], body = g_array_index(arenas, struct arena, i).body_address;
        if (residency_read(residency, body - sizeof bins, bins, sizeof bins))
            g_array_append_vals(heads, bins, FAST_BINS);
    }
    glibc_mark_fast_bins(glibc, residency, heads);
}

void glibc_survey_arenas(struct glibc *glibc, struct survey *survey)
{
    const struct arena_layout *layout;
    g_autofree uint64_t *data = read_data(glibc, survey->residency);
    g_autoptr(GArray) arenas = find_arenas(glibc, survey->residency, data, &layout);
    if (!arenas)
        return;
    survey->arenas += arenas->len;
    /* The ring has the newest first. */
    for (guint i = 1; i < arenas->len; i++)
        add_heap_segments(glibc, survey, &g_array_index(arenas, struct arena, i), arenas->len - i);
    glibc_sort_segments(glibc->segments);
    glibc->mapped_bytes = UINT64_MAX;
    const struct arena *main = &g_array_index(arenas, struct arena, 0);
    if (is_scattered(survey->residency, main))
        add_scattered_segments(glibc, survey, data, main);
    else
        add_main_segment(glibc, survey, data, main);
    label_segments(glibc, survey);
    if (layout->has_fast_bins)
        mark_fast_bins(glibc, survey->residency, arenas);
}
