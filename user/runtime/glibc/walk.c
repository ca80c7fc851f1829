/* Steps through the chunks of one segment. A chunk that fails a check is left out, and the walk
 * goes on from the next place where several chunks in a row make sense. */
#include "runtime/glibc/private.h"

#define WINDOW_SIZE 65536
#define MAX_CACHED_SIZE 1040
#define FENCE_SIZE 48       /* at most; it closes a heap that is full */
#define FREE_CHUNK_LINKS 48 /* a trim keeps these bytes of a free chunk */
#define CHUNKS_IN_A_ROW 6
/* Each of these costs a system call, and a block's contents can ask for any number. */
#define MAX_GUESSES 20000

struct window {
    struct residency *residency;
    uint64_t start, size;
    uint64_t words[WINDOW_SIZE / sizeof(uint64_t)];
};

struct chunk {
    uint64_t address, size;
    bool is_free, is_top, is_cached;
};

struct walk {
    struct glibc *glibc;
    const struct segment *segment;
    extent_visitor *visit;
    void *context;
    uint64_t free_start; /* of the free chunks just passed, which a trim would join; or 0 */
    unsigned guesses, cache_guesses;
    struct window window, side_window;
};

static bool read_word(struct window *window, uint64_t address, size_t ahead, uint64_t *word)
{
    if (address - window->start >= window->size) {
        window->start = address;
        window->size = residency_read_some(window->residency, address, window->words, ahead);
        if (!window->size)
            return false;
    }
    *word = window->words[(address - window->start) / sizeof *word];
    return true;
}

static bool is_plausible(const struct segment *segment, uint64_t address, uint64_t head)
{
    uint64_t size = head & ~(uint64_t)CHUNK_FLAGS;
    return size >= CHUNK_MIN_SIZE && size % CHUNK_ALIGNMENT == 0 &&
           size <= segment->end - address && !(head & IS_MMAPPED) &&
           (segment->arena || !(head & NON_MAIN_ARENA));
}

/* Whether a chunk is free is told by the next one, which then also repeats its size. */
static bool read_chunk(const struct walk *walk, struct window *window, uint64_t address,
                       struct chunk *chunk)
{
    const struct segment *segment = walk->segment;
    uint64_t head, key, next_head, size_again = 0;
    if (!read_word(window, address + CHUNK_SIZE_FIELD, CHUNK_MIN_SIZE, &head) ||
        !is_plausible(segment, address, head))
        return false;
    *chunk = (struct chunk){address, head & ~(uint64_t)CHUNK_FLAGS, false, false, false};
    uint64_t next = address + chunk->size;
    if (next == segment->end)
        return chunk->is_free = chunk->is_top = segment->has_top;
    chunk->is_cached =
        chunk->size <= MAX_CACHED_SIZE &&
        read_word(window, address + CHUNK_HEADER + sizeof key, CHUNK_MIN_SIZE, &key) && key >> 16 &&
        g_hash_table_contains(walk->glibc->cache_keys, (void *)key);

    /* Reading ahead pays only among small chunks. */
    size_t ahead = window == &walk->window && chunk->size < 4096 ? WINDOW_SIZE : CHUNK_MIN_SIZE;
    if (!read_word(window, next, ahead, &size_again) ||
        !read_word(window, next + CHUNK_SIZE_FIELD, ahead, &next_head))
        return false;
    chunk->is_free = !(next_head & PREVIOUS_IN_USE);
    if (chunk->is_free)
        return size_again == chunk->size && (head & PREVIOUS_IN_USE);
    return !segment->arena || (head & NON_MAIN_ARENA);
}

static bool is_at_fence(const struct segment *segment, uint64_t address)
{
    return !segment->has_top && address + FENCE_SIZE >= segment->end;
}

static bool starts_a_row(struct walk *walk, uint64_t address)
{
    struct chunk chunk;
    for (int i = 0; i < CHUNKS_IN_A_ROW; i++, address += chunk.size) {
        if (!read_chunk(walk, &walk->side_window, address, &chunk))
            return false;
        if (chunk.is_top || is_at_fence(walk->segment, address + chunk.size))
            break;
    }
    return true;
}

static uint64_t find_footing(struct walk *walk, uint64_t address)
{
    const struct segment *segment = walk->segment;
    for (; walk->guesses < MAX_GUESSES; address += CHUNK_ALIGNMENT) {
        uint64_t head;
        address = residency_next(walk->window.residency, address);
        if (address >= segment->end ||
            !read_word(&walk->window, address + CHUNK_SIZE_FIELD, WINDOW_SIZE, &head))
            break;
        if (!is_plausible(segment, address, head))
            continue;
        walk->guesses++;
        if (starts_a_row(walk, address))
            return address;
    }
    return segment->end;
}

static void emit(const struct walk *walk, enum extent_kind kind, uint64_t start, uint64_t end)
{
    if (start < end)
        walk->visit(&(struct extent){kind, start, end, start + CHUNK_SIZE_FIELD}, walk->context);
}

/* malloc_trim() gives back the whole pages inside free chunks, and the main arena's top. */
static void end_free_run(struct walk *walk, uint64_t end, bool is_top)
{
    uint64_t start = walk->free_start;
    if (!start)
        return;
    walk->free_start = 0;
    uint64_t first_page = page_ceiling(start + FREE_CHUNK_LINKS), last_page = page_floor(end);
    if (first_page >= last_page || (is_top && walk->segment->arena))
        first_page = last_page = end;
    emit(walk, EXTENT_FREE, start + CHUNK_SIZE_FIELD, first_page);
    emit(walk, EXTENT_TRIMMABLE, first_page, last_page);
    emit(walk, EXTENT_FREE, last_page, is_top ? end : end + CHUNK_SIZE_FIELD);
}

static bool is_in_fast_bin(const struct segment *segment, uint64_t address)
{
    uint64_t index = (address - segment->start) / CHUNK_ALIGNMENT;
    return segment->fast && (segment->fast[index / 64] >> index % 64 & 1);
}

static bool is_thread_cache(struct walk *walk, const struct chunk *chunk)
{
    if (!glibc_is_cache_size(chunk->size))
        return false;
    return chunk->address == walk->segment->first ||
           (walk->cache_guesses++ < MAX_GUESSES / 10 &&
            glibc_learn_cache(walk->glibc, walk->window.residency, chunk->address));
}

/* A block may use the first word of the next chunk, so extents run from one size to the next. */
static void pass_chunk(struct walk *walk, const struct chunk *chunk)
{
    uint64_t start = chunk->address + CHUNK_SIZE_FIELD;
    if (chunk->is_free || is_in_fast_bin(walk->segment, chunk->address)) {
        walk->free_start = walk->free_start ? walk->free_start : chunk->address;
        if (chunk->is_top)
            end_free_run(walk, chunk->address + chunk->size, true);
        return;
    }
    end_free_run(walk, chunk->address, false);
    if (chunk->is_cached)
        emit(walk, EXTENT_FREE, start, start + chunk->size);
    else
        emit(walk, is_thread_cache(walk, chunk) ? EXTENT_BOOKKEEPING : EXTENT_BLOCK, start,
             start + chunk->size);
}

static void walk_chunks(struct walk *walk)
{
    const struct segment *segment = walk->segment;
    struct chunk chunk;
    for (uint64_t address = segment->first; address < segment->end;) {
        if (is_at_fence(segment, address)) {
            end_free_run(walk, address, false);
            emit(walk, EXTENT_BOOKKEEPING, address + CHUNK_SIZE_FIELD, segment->end);
            return;
        }
        /* The second try reads afresh, in case the first caught the allocator halfway. */
        walk->side_window.size = 0;
        if (read_chunk(walk, &walk->window, address, &chunk) ||
            read_chunk(walk, &walk->side_window, address, &chunk)) {
            pass_chunk(walk, &chunk);
            address += chunk.size;
        } else {
            end_free_run(walk, address, false);
            address = find_footing(walk, address + CHUNK_ALIGNMENT);
        }
    }
}

uint64_t glibc_follow_chunks(struct residency *residency, uint64_t first, uint64_t limit,
                             uint64_t top)
{
    g_autofree struct window *window = g_malloc(sizeof *window);
    window->residency = residency;
    window->start = window->size = 0;
    const struct segment bounds = {.end = limit};
    uint64_t head, size = 0;
    for (uint64_t address = first; address < limit; address += size) {
        size_t ahead = size && size < 4096 ? WINDOW_SIZE : CHUNK_MIN_SIZE;
        if (!read_word(window, address + CHUNK_SIZE_FIELD, ahead, &head))
            break;
        size = head & ~(uint64_t)CHUNK_FLAGS;
        bool is_fence = size == CHUNK_HEADER && page_ceiling(address) - address <= FENCE_SIZE;
        if (!is_fence && !is_plausible(&bounds, address, head))
            break;
        if ((is_fence || address == top) && address + size == page_floor(address + size))
            return address + size;
    }
    return 0;
}

void glibc_walk(struct glibc *glibc, struct residency *residency, const struct segment *segment,
                extent_visitor *visit, void *context)
{
    g_autofree struct walk *walk = g_new0(struct walk, 1);
    walk->glibc = glibc;
    walk->segment = segment;
    walk->visit = visit;
    walk->context = context;
    walk->window.residency = walk->side_window.residency = residency;
    emit(walk, EXTENT_BOOKKEEPING, segment->start, segment->first + CHUNK_SIZE_FIELD);
    walk_chunks(walk);
    emit(walk, EXTENT_FREE, segment->end, segment->accessible_end);
}
