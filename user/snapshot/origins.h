/* What a site's stack says about it. It is worked out once for each site, and remembered. */
#pragma once

#include "snapshot/link_name.h"
#include "snapshot/observer.h"

struct origin {
    struct backtrace *backtrace;
    const char *category; /* never NULL */
    bool by_user;         /* one of the user's rules chose it, so nothing overrides it */
    bool makes_heap;      /* an allocator's own mapping site, which is never shown */
    bool lies_in_heap;    /* nor is one whose mappings were all heap when last seen */
    char *placed;         /* where the site's mappings or pages last turned out to go, or NULL */
};

/* A new array of struct origin, by site number. */
GArray *origins_new(void);

/* Adds the sites of the cut that are new. */
void origins_update(GArray *origins, const struct ledger_cut *cut, struct target *target,
                    struct symbolizer *symbolizer, struct link_name *link,
                    const struct category_rules *rules, const struct observation *observation);

/* Whether any allocator but a pool was found. */
bool observation_has_allocator(const struct observation *observation);
