#include "ledger/region_map.h"

/* A merged region has one birth, so this is how wrong its age can be. */
#define MERGE_STAMPS (100 * STAMPS_PER_MS)

void region_map_init(struct region_map *map, struct account *account,
                     const struct stamp_clock *clock)
{
    *map = (struct region_map){g_tree_new_full(compare_starts, NULL, g_free, NULL), account, clock};
}

void region_map_clear(struct region_map *map)
{
    account_return(map->account, g_tree_nnodes(map->tree) * REGION_COST);
    g_tree_unref(map->tree);
}

static struct owned_range *region_of(GTreeNode *node)
{
    return node ? g_tree_node_key(node) : NULL;
}

static struct owned_range *first_ending_after(const struct region_map *map, uint64_t address)
{
    GTreeNode *next = g_tree_upper_bound(map->tree, &address);
    struct owned_range *previous =
        region_of(next ? g_tree_node_previous(next) : g_tree_node_last(map->tree));
    return previous && previous->end > address ? previous : region_of(next);
}

static void insert(struct region_map *map, const struct owned_range *piece)
{
    g_tree_insert(map->tree, g_memdup2(piece, sizeof *piece), NULL);
    account_take(map->account, REGION_COST);
}

static void erase(struct region_map *map, const struct owned_range *region)
{
    g_tree_remove(map->tree, region);
    account_return(map->account, REGION_COST);
}

void region_map_take(struct region_map *map, uint64_t start, uint64_t end, GArray *pieces)
{
    struct owned_range *region;
    while (start < end && (region = first_ending_after(map, start)) && region->start < end) {
        struct owned_range taken = *region, tail = *region;
        taken.start = MAX(region->start, start);
        taken.end = tail.start = MIN(region->end, end);
        g_array_append_val(pieces, taken);

        if (region->start < taken.start)
            region->end = taken.start;
        else
            erase(map, region);
        if (tail.start < tail.end)
            insert(map, &tail);
        start = taken.end;
    }
}

static bool can_merge(const struct region_map *map, const struct owned_range *low,
                      const struct owned_range *high)
{
    return low->end == high->start && low->site == high->site &&
           low->accessible == high->accessible &&
           low->stamp / MERGE_STAMPS == high->stamp / MERGE_STAMPS &&
           stamp_in_doubt(map->clock, low->stamp) == stamp_in_doubt(map->clock, high->stamp);
}

/* The piece lies in a gap, and next is the first region above it, or NULL. */
static void insert_merged(struct region_map *map, struct owned_range piece,
                          const struct owned_range *next)
{
    struct owned_range *previous = piece.start ? first_ending_after(map, piece.start - 1) : NULL;
    if (previous && !can_merge(map, previous, &piece))
        previous = NULL;
    if (next && can_merge(map, &piece, next)) {
        piece.end = next->end;
        piece.stamp = MIN(piece.stamp, next->stamp);
        erase(map, next);
    }
    if (previous) {
        previous->end = piece.end;
        previous->stamp = MIN(previous->stamp, piece.stamp);
    } else {
        insert(map, &piece);
    }
}

uint64_t region_map_fill(struct region_map *map, const struct owned_range *piece)
{
    uint64_t filled = 0;
    for (uint64_t at = piece->start; at < piece->end;) {
        const struct owned_range *next = first_ending_after(map, at);
        struct owned_range gap = *piece;
        gap.start = at;
        gap.end = next ? MIN(next->start, piece->end) : piece->end;
        at = next ? next->end : piece->end;
        if (gap.start < gap.end) {
            insert_merged(map, gap, next);
            filled += gap.end - gap.start;
        }
    }
    return filled;
}

struct span region_export(const struct owned_range *region, const struct stamp_clock *clock)
{
    return (struct span){.start = region->start,
                         .end = region->end,
                         .birth_ms = stamp_to_ms(clock, region->stamp),
                         .site = region->site,
                         .accessible = region->accessible};
}

void region_map_copy(const struct region_map *map, GArray *spans)
{
    for (GTreeNode *node = g_tree_node_first(map->tree); node; node = g_tree_node_next(node)) {
        struct span span = region_export(region_of(node), map->clock);
        g_array_append_val(spans, span);
    }
}
