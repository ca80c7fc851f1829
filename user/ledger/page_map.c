/* In a heap, neighbouring pages are mostly touched from different sites, so an array of sites is
 * far smaller than a tree of runs. */
#include "ledger/page_map.h"

#include <string.h>

#define CHUNK_PAGES 128
#define CHUNKS_PER_COPY 256
#define CHUNK_COST (sizeof(struct chunk) + CONTAINER_OVERHEAD)
#define PAGE_SURE (1U << 31) /* touched after the loss that the chunk knows of */

struct chunk {
    uint64_t first; /* a page number */
    uint64_t loss;
    uint32_t used;
    uint32_t pages[CHUNK_PAGES]; /* 0, or the site plus 1, with PAGE_SURE */
};

void page_map_init(struct page_map *map, struct account *account, const struct stamp_clock *clock,
                   uint64_t page_size)
{
    *map = (struct page_map){.chunks = g_tree_new_full(compare_starts, NULL, NULL, g_free),
                             .page_shift = __builtin_ctzll(page_size),
                             .account = account,
                             .clock = clock};
}

void page_map_clear(struct page_map *map)
{
    account_return(map->account, g_tree_nnodes(map->chunks) * CHUNK_COST);
    g_tree_unref(map->chunks);
}

static uint32_t site_of(uint32_t page)
{
    return (page & ~PAGE_SURE) - 1;
}

/* Returns the chunk that has the page number, or else the first above it, or NULL. */
static struct chunk *chunk_from(const struct page_map *map, uint64_t number)
{
    uint64_t first = number - number % CHUNK_PAGES;
    GTreeNode *node = g_tree_lower_bound(map->chunks, &first);
    return node ? g_tree_node_value(node) : NULL;
}

/* Returns the index past the pages that equal the one at index. */
static unsigned end_of_run(const struct chunk *chunk, unsigned index, unsigned limit)
{
    unsigned end = index + 1;
    while (end < limit && chunk->pages[end] == chunk->pages[index])
        end++;
    return end;
}

static void append_piece(GArray *pieces, const struct owned_range *piece)
{
    struct owned_range *last = pieces->len ? owned_range_at(pieces, pieces->len - 1) : NULL;
    if (last && last->end == piece->start && last->site == piece->site &&
        last->stamp == piece->stamp)
        last->end = piece->end;
    else
        g_array_append_vals(pieces, piece, 1);
}

static void take_from_chunk(const struct page_map *map, struct chunk *chunk, unsigned index,
                            unsigned limit, GArray *pieces)
{
    while (index < limit) {
        uint32_t page = chunk->pages[index];
        unsigned end = end_of_run(chunk, index, limit);
        if (page) {
            append_piece(pieces,
                         &(struct owned_range){.start = (chunk->first + index) << map->page_shift,
                                               .end = (chunk->first + end) << map->page_shift,
                                               .stamp = page & PAGE_SURE ? chunk->loss : 0,
                                               .site = site_of(page)});
            memset(&chunk->pages[index], 0, (end - index) * sizeof page);
            chunk->used -= end - index;
        }
        index = end;
    }
}

void page_map_take(struct page_map *map, uint64_t start, uint64_t end, GArray *pieces)
{
    uint64_t at = start >> map->page_shift, limit = end >> map->page_shift;
    struct chunk *chunk;
    while (at < limit && (chunk = chunk_from(map, at)) && chunk->first < limit) {
        uint64_t from = MAX(at, chunk->first);
        at = MIN(limit, chunk->first + CHUNK_PAGES);
        take_from_chunk(map, chunk, from - chunk->first, at - chunk->first, pieces);
        if (chunk->used == 0) {
            g_tree_remove(map->chunks, chunk);
            account_return(map->account, CHUNK_COST);
        }
    }
}

/* Returns the page number's chunk, brought up to the last loss, or NULL without room for it. */
static struct chunk *open_chunk(struct page_map *map, uint64_t number)
{
    uint64_t first = number - number % CHUNK_PAGES;
    struct chunk *chunk = g_tree_lookup(map->chunks, &first);
    if (!chunk) {
        if (!account_try_take(map->account, CHUNK_COST))
            return NULL;
        chunk = g_new0(struct chunk, 1);
        chunk->first = first;
        g_tree_insert(map->chunks, chunk, chunk);
    }
    if (chunk->loss != map->clock->loss) {
        chunk->loss = map->clock->loss;
        for (unsigned i = 0; i < CHUNK_PAGES; i++)
            chunk->pages[i] &= ~PAGE_SURE;
    }
    return chunk;
}

uint64_t page_map_fill(struct page_map *map, const struct owned_range *piece)
{
    uint32_t page = (piece->site + 1) | (stamp_in_doubt(map->clock, piece->stamp) ? 0 : PAGE_SURE);
    uint64_t at = piece->start >> map->page_shift, limit = piece->end >> map->page_shift;
    uint64_t filled = 0;
    while (at < limit) {
        struct chunk *chunk = open_chunk(map, at);
        if (!chunk) {
            map->refused++;
            break;
        }
        for (uint64_t end = MIN(limit, chunk->first + CHUNK_PAGES); at < end; at++) {
            if (chunk->pages[at - chunk->first])
                continue;
            chunk->pages[at - chunk->first] = page;
            chunk->used++;
            filled++;
        }
    }
    return filled << map->page_shift;
}

static void copy_chunk(const struct page_map *map, const struct chunk *chunk, GArray *runs)
{
    for (unsigned index = 0, end; index < CHUNK_PAGES; index = end) {
        end = end_of_run(chunk, index, CHUNK_PAGES);
        if (!chunk->pages[index])
            continue;
        struct span run = {.start = (chunk->first + index) << map->page_shift,
                           .end = (chunk->first + end) << map->page_shift,
                           .site = site_of(chunk->pages[index])};
        struct span *last = runs->len ? &g_array_index(runs, struct span, runs->len - 1) : NULL;
        if (last && last->end == run.start && last->site == run.site)
            last->end = run.end;
        else
            g_array_append_val(runs, run);
    }
}

bool page_map_copy_some(const struct page_map *map, uint64_t *cursor, GArray *runs)
{
    GTreeNode *node = g_tree_lower_bound(map->chunks, cursor);
    for (unsigned i = 0; node && i < CHUNKS_PER_COPY; i++, node = g_tree_node_next(node)) {
        const struct chunk *chunk = g_tree_node_value(node);
        copy_chunk(map, chunk, runs);
        *cursor = chunk->first + CHUNK_PAGES;
    }
    return node != NULL;
}
