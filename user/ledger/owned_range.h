/* Whole pages of address space with one origin: what the maps of regions and of pages take in and
 * give out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct owned_range {
    uint64_t start, end, stamp;
    uint32_t site;
    bool accessible;
};

static inline GArray *owned_ranges_new(void)
{
    return g_array_new(false, false, sizeof(struct owned_range));
}

static inline struct owned_range *owned_range_at(const GArray *pieces, guint index)
{
    return &g_array_index(pieces, struct owned_range, index);
}

/* Orders the keys of a GTree whose items start with their address. */
static inline gint compare_starts(gconstpointer left, gconstpointer right,
                                  G_GNUC_UNUSED gpointer unused)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}
