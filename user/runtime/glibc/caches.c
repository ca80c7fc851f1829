/* The free chunks that look as if they were in use: those in fast bins and in threads' caches. */
#include "runtime/glibc/private.h"

#define LINE_SIZE 4096
#define LINES 1024
/* About two seconds of reading. */
#define MAX_LINE_READS (1 << 20)

/* Lists jump about, but mostly among pages that they have just been to. */
struct line_cache {
    struct residency *residency;
    uint64_t reads;
    uint64_t addresses[LINES];
    uint64_t words[LINES][LINE_SIZE / sizeof(uint64_t)];
};

static bool read_word(struct line_cache *cache, uint64_t address, uint64_t *word)
{
    uint64_t start = address & -(uint64_t)LINE_SIZE, slot = address / LINE_SIZE % LINES;
    if (cache->addresses[slot] != start) {
        cache->addresses[slot] = 0;
        if (++cache->reads > MAX_LINE_READS ||
            !residency_read(cache->residency, start, cache->words[slot], LINE_SIZE))
            return false;
        cache->addresses[slot] = start;
    }
    *word = cache->words[slot][address % LINE_SIZE / sizeof *word];
    return true;
}

/* Returns false if it was marked already, which ends a list that loops. */
static bool mark(struct segment *segment, uint64_t chunk)
{
    uint64_t index = (chunk - segment->start) / CHUNK_ALIGNMENT, bit = 1ULL << index % 64;
    if (!segment->fast)
        segment->fast =
            g_try_new0(uint64_t, (segment->limit - segment->start) / CHUNK_ALIGNMENT / 64);
    if (!segment->fast || (segment->fast[index / 64] & bit))
        return false;
    segment->fast[index / 64] |= bit;
    return true;
}

static void mark_list(struct glibc *glibc, struct line_cache *cache, uint64_t chunk, uint64_t size)
{
    struct segment *segment;
    uint64_t head, link;
    while (chunk % CHUNK_ALIGNMENT == 0 && (segment = glibc_segment(glibc->segments, chunk)) &&
           read_word(cache, chunk + CHUNK_SIZE_FIELD, &head) &&
           (head & ~(uint64_t)CHUNK_FLAGS) == size && mark(segment, chunk) &&
           read_word(cache, chunk + CHUNK_HEADER, &link)) {
        /* From 2.32 on, a link is scrambled with the number of its own page. */
        uint64_t plain = link ^ (chunk + CHUNK_HEADER) >> 12;
        bool scrambled =
            !plain || (plain % CHUNK_ALIGNMENT == 0 && glibc_segment(glibc->segments, plain));
        chunk = scrambled ? plain : link;
    }
}

void glibc_mark_fast_bins(struct glibc *glibc, struct residency *residency, const GArray *heads)
{
    g_autofree struct line_cache *cache = g_new(struct line_cache, 1);
    cache->residency = residency;
    cache->reads = 0;
    for (int i = 0; i < LINES; i++)
        cache->addresses[i] = 0;
    for (guint i = 0; i < heads->len; i++)
        mark_list(glibc, cache, g_array_index(heads, uint64_t, i),
                  CHUNK_MIN_SIZE + i % FAST_BINS * CHUNK_ALIGNMENT);
    glibc->fast_bins_cut = cache->reads > MAX_LINE_READS;
}

#define CACHE_BINS 64

/* A cache is a count for each bin and then a list for each, as of 2.26, 2.30 and 2.42. */
static const struct cache_layout {
    unsigned chunk_size, lists_offset;
} CACHE_LAYOUTS[] = {{0x250, 64}, {0x290, 128}, {0x300, 152}};

static const struct cache_layout *cache_layout(uint64_t size)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CACHE_LAYOUTS); i++) {
        if (CACHE_LAYOUTS[i].chunk_size == size)
            return &CACHE_LAYOUTS[i];
    }
    return NULL;
}

bool glibc_is_cache_size(uint64_t size)
{
    return cache_layout(size) != NULL;
}

/* Each cached chunk carries a mark against double frees: the cache's address, or from 2.34 on one
 * random number for the whole process. */
bool glibc_learn_cache(struct glibc *glibc, struct residency *residency, uint64_t chunk)
{
    uint64_t head, lists[CACHE_BINS], key = 0;
    if (!residency_read(residency, chunk + CHUNK_SIZE_FIELD, &head, sizeof head))
        return false;
    const struct cache_layout *layout = cache_layout(head & ~(uint64_t)CHUNK_FLAGS);
    if (!layout || !residency_read(residency, chunk + CHUNK_HEADER + layout->lists_offset, lists,
                                   sizeof lists))
        return false;
    for (unsigned bin = 0; bin < CACHE_BINS; bin++) {
        struct {
            uint64_t head, link, key;
        } entry;
        if (!lists[bin])
            continue;
        if (!glibc_segment(glibc->segments, lists[bin]) ||
            !residency_read(residency, lists[bin] - sizeof entry.head, &entry, sizeof entry) ||
            (entry.head & ~(uint64_t)CHUNK_FLAGS) != CHUNK_MIN_SIZE + bin * CHUNK_ALIGNMENT ||
            (key && entry.key != key))
            return false;
        key = entry.key;
    }
    if (key != chunk + CHUNK_HEADER && !(key >> 48))
        return false;
    g_hash_table_add(glibc->cache_keys, (void *)key);
    return true;
}
