/* What the stack of a kernel site says about it. It is worked out once for each site. */
#pragma once

#include "kernel/books.h"
#include "snapshot/observer.h"

struct kernel_origin {
    struct backtrace *backtrace; /* it starts at the allocator's caller */
    const char *cache;           /* see cache_name() */
    const char *category;        /* the cache, unless one of the user's rules says otherwise */
    const char *module;          /* the innermost loadable module in the stack, or NULL */
    bool feeds_allocator; /* pages that another allocator hands out, and that are counted there */
};

/* A new array of struct kernel_origin, by site number. */
GArray *kernel_origins_new(void);

/* Adds the sites of the cut that are new. Frames whose process is not known are named as if they
 * were self's. */
void kernel_origins_update(GArray *origins, const struct ledger_cut *cut,
                           struct kernel_books *books, struct symbolizer *symbolizer,
                           struct target *self, const struct category_rules *rules);

/* Takes over the backtrace. */
struct kernel_origin kernel_origin_of(struct backtrace *backtrace, const char *cache,
                                      const char *thread_name, const struct category_rules *rules);
