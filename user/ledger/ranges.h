/* Books the events about ranges of addresses: regions, pages, and what threads hold aside. */
#pragma once

#include "ledger/page_map.h"
#include "ledger/region_map.h"
#include "ledger/site_table.h"

struct ranges {
    struct region_map regions;
    struct page_map pages;
    GHashTable *holds; /* by tid */
    struct site_table *sites;
    uint64_t page_size;
    uint64_t refused;
};

/* It uses the account and the clock of the sites. */
void ranges_init(struct ranges *ranges, struct site_table *sites, uint64_t page_size);
void ranges_clear(struct ranges *ranges);

void ranges_map(struct ranges *ranges, const struct ledger_event *event);
void ranges_protect(struct ranges *ranges, const struct ledger_event *event);
void ranges_touch(struct ranges *ranges, const struct ledger_event *event);
void ranges_discard(struct ranges *ranges, const struct ledger_event *event);
void ranges_hold(struct ranges *ranges, const struct ledger_event *event);
void ranges_release(struct ranges *ranges, uint32_t tid);
void ranges_restore(struct ranges *ranges, uint32_t tid);
void ranges_move(struct ranges *ranges, const struct ledger_event *event);

/* Each returns struct span. The held regions come in no order, and may overlap any others. */
GArray *ranges_copy_regions(const struct ranges *ranges);
GArray *ranges_copy_held_regions(const struct ranges *ranges);
