/* Whole pages of address space with one origin: what the maps of regions and of pages take in and
 * give out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct piece {
    uint64_t start, end, stamp;
    uint32_t site;
    bool accessible;
};

static inline GArray *piece_array_new(void)
{
    return g_array_new(false, false, sizeof(struct piece));
}

static inline struct piece *piece_at(const GArray *pieces, guint index)
{
    return &g_array_index(pieces, struct piece, index);
}

/* Orders the keys of a GTree whose items start with their address. */
static inline gint compare_starts(gconstpointer left, gconstpointer right,
                                  G_GNUC_UNUSED gpointer unused)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}
