/* The main arena is found in the library's data by its last bin, which is never used and so points
 * at itself. The others are on a ring from it. */
#include "runtime/glibc/private.h"

#define HEAP_SIZE (UINT64_C(64) << 20)
#define MAX_ARENAS 65536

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
static uint64_t find_mapped_bytes(const struct glibc *glibc, const uint64_t *data, uint64_t base)
{
    for (size_t i = 2; i < (glibc->data_end - glibc->data_start) / sizeof *data; i++) {
        if (data[i] == base && data[i - 2] <= data[i - 1] && data[i - 2] == page_floor(data[i - 2]))
            return data[i - 2];
    }
    return UINT64_MAX;
}

static uint64_t align_chunk(uint64_t address)
{
    return (address + CHUNK_ALIGNMENT - 1) & -(uint64_t)CHUNK_ALIGNMENT;
}

/* Returns the base of the heap, or 0. Once brk has failed the arena is in scattered mappings, which
 * nothing lists. */
static uint64_t add_main_segment(struct glibc *glibc, struct survey *survey,
                                 const struct arena *arena)
{
    const uint32_t scattered = 2;
    uint32_t flags;
    uint64_t size;
    if (!residency_read(survey->residency, arena->address + sizeof flags, &flags, sizeof flags) ||
        !residency_read(survey->residency, arena->top + CHUNK_SIZE_FIELD, &size, sizeof size) ||
        (flags & scattered))
        return 0;
    uint64_t end = arena->top + (size & ~(uint64_t)CHUNK_FLAGS), base = end - arena->system_bytes;
    if (base > arena->top || end <= arena->top ||
        !glibc_is_anonymous(survey->mappings, page_ceiling(base), arena->top))
        return 0;
    const struct mapping *last = maps_find(survey->mappings, arena->top);
    if (!last || end > last->end + HEAP_SIZE)
        return 0;
    struct segment segment = {page_floor(base),  page_ceiling(end), align_chunk(base), end,
                              page_ceiling(end), .has_top = true};
    g_array_append_val(glibc->segments, segment);
    return base;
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

struct segment *glibc_segment(const struct glibc *glibc, uint64_t address)
{
    guint index;
    if (!g_array_binary_search(glibc->segments, &address, compare_with_segment, &index))
        return NULL;
    return &g_array_index(glibc->segments, struct segment, index);
}

static void label_segments(struct glibc *glibc, struct survey *survey)
{
    g_array_sort(glibc->segments, compare_segments);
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
    uint64_t base = add_main_segment(glibc, survey, &g_array_index(arenas, struct arena, 0));
    glibc->mapped_bytes = base ? find_mapped_bytes(glibc, data, base) : UINT64_MAX;
    /* The ring has the newest first. */
    for (guint i = 1; i < arenas->len; i++)
        add_heap_segments(glibc, survey, &g_array_index(arenas, struct arena, i), arenas->len - i);
    label_segments(glibc, survey);
    if (layout->has_fast_bins)
        mark_fast_bins(glibc, survey->residency, arenas);
}
