/* The address space in pieces: each mapping is cut wherever its label or its maker changes. Sites
 * and heaps then take their bytes from the pieces, and what is left goes to each piece's category.
 */
#pragma once

#include "runtime/survey.h"
#include "snapshot/origins.h"

struct piece {
    struct map_entry entry; /* its strings are the survey's, the mappings' or the rules' */
    struct usage left;
    const struct label *label; /* or NULL */
    struct heap *heap;         /* of a piece labelled as a heap or a block */
    bool made_by_allocator;    /* we saw an allocator map it */
    bool has_blocks;           /* a traced block lies in it */
    bool is_plain;             /* anonymous, and no label or rule says more */
    bool has_huge_pages;
};

/* Returns a new array of struct piece in address order, whose usage adds up to the mappings'.
 * Where no allocator's code is known, it marks the origins that lie in a heap. */
GArray *layout_new(struct survey *survey, const struct category_rules *rules, const GArray *regions,
                   GArray *origins, bool knows_allocator);

/* The index of the first piece that ends after the address; the length if there is none. */
guint layout_find(const GArray *pieces, uint64_t address);
