/* The regions of an address space, in order. They never overlap. Neighbours with the same site and
 * protection are one region if they were born at about the same time. */
#pragma once

#include "ledger/account.h"
#include "ledger/owned_range.h"
#include "ledger/stamp.h"

#define REGION_COST (sizeof(struct owned_range) + CONTAINER_OVERHEAD)

struct region_map {
    GTree *tree; /* a set of struct owned_range */
    struct account *account;
    const struct stamp_clock *clock;
};

void region_map_init(struct region_map *map, struct account *account,
                     const struct stamp_clock *clock);
void region_map_clear(struct region_map *map);

/* Cuts out what lies between start and end, and appends it to pieces in order. */
void region_map_take(struct region_map *map, uint64_t start, uint64_t end, GArray *pieces);
/* Adds the parts of the piece where there is no region yet, and returns their size. */
uint64_t region_map_fill(struct region_map *map, const struct owned_range *piece);
/* Appends every region to an array of struct span. */
void region_map_copy(const struct region_map *map, GArray *spans);
struct span region_export(const struct owned_range *region, const struct stamp_clock *clock);
