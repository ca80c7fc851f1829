/* The site of each touched page, in under 5 bytes a page where pages lie close together. Of a
 * page's stamp it keeps only the side of the last loss. */
#pragma once

#include "ledger/account.h"
#include "ledger/owned_range.h"
#include "ledger/stamp.h"

struct page_map {
    GTree *chunks;
    unsigned page_shift;
    struct account *account;
    const struct stamp_clock *clock;
    uint64_t refused; /* fills cut short by the budget */
};

void page_map_init(struct page_map *map, struct account *account, const struct stamp_clock *clock,
                   uint64_t page_size);
void page_map_clear(struct page_map *map);

/* Cuts out what lies between start and end, and appends it to pieces in order. */
void page_map_take(struct page_map *map, uint64_t start, uint64_t end, GArray *pieces);
/* Adds the pages of the piece that have no site yet, and returns their size. */
uint64_t page_map_fill(struct page_map *map, const struct owned_range *piece);
/* Appends a bounded number of runs to an array of struct span, and moves *cursor, which starts at
 * 0, past them. False when no more follow. */
bool page_map_copy_some(const struct page_map *map, uint64_t *cursor, GArray *runs);
