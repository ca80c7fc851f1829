#include "unwind/code_map.h"

GArray *code_map_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct code));
}

static struct code *at(const GArray *map, guint index)
{
    return &g_array_index(map, struct code, index);
}

static guint first_ending_after(const GArray *map, uint64_t address)
{
    guint low = 0, high = map->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (at(map, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the index of the first entry at or above the address. */
static guint split_at(GArray *map, uint64_t address)
{
    guint index = first_ending_after(map, address);
    if (index == map->len || at(map, index)->start >= address)
        return index;
    struct code upper = *at(map, index);
    upper.start = at(map, index)->end = address;
    g_array_insert_val(map, index + 1, upper);
    return index + 1;
}

void code_map_remove(GArray *map, uint64_t start, uint64_t end)
{
    guint first = split_at(map, start);
    g_array_remove_range(map, first, split_at(map, end) - first);
}

void code_map_add(GArray *map, const struct code *code)
{
    code_map_remove(map, code->start, code->end);
    g_array_insert_vals(map, first_ending_after(map, code->start), code, 1);
}

const struct code *code_map_find(const GArray *map, uint64_t address)
{
    guint index = first_ending_after(map, address);
    return index < map->len && at(map, index)->start <= address ? at(map, index) : NULL;
}
