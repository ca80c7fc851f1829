/* The ages of what is live, and the lists of blocks. It needs only the ledger, so it can still be
 * taken once the process has gone. */
#pragma once

#include "snapshot/observer.h"

struct site_census {
    uint64_t sample_bytes; /* as in its key */
    uint64_t bytes;        /* of the blocks or regions that are old enough */
    double count, variance;
    uint64_t accessible_bytes;
    uint64_t *bytes_by_age; /* NULL if there are none */
    GArray *blocks;         /* struct listed_block; NULL unless asked for */
};

struct census {
    const struct observer_options *options;
    uint64_t now_ms;
    guint site_count;
    struct site_census *sites;
};

/* Counts the regions of the cut at once. The options must outlive the census. */
struct census *census_new(const struct ledger_cut *cut, const struct observer_options *options,
                          uint64_t now_ms);
void census_free(struct census *census);

bool census_is_old_enough(const struct census *census, uint64_t birth_ms);
/* For ledger_visit_blocks(). It passes over the sites that are newer than the cut. */
void census_add_blocks(const struct block *blocks, size_t count, void *census);

/* Gives the site its ages as they are at now_ms, and its blocks. */
void census_describe(const struct census *census, uint64_t now_ms, struct site *site);
