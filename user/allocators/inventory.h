/* The symbols of one module that matter to a search for allocators, gathered in one pass. */
#pragma once

#include "allocators/allocators.h"

struct definition {
    struct code_range range;
    bool global, function, indirect;
    bool ambiguous; /* several local functions have this name */
};

typedef struct inventory {
    GHashTable *definitions;
    bool may_throw;            /* it has or uses the means to raise or pass on an exception */
    bool is_loader;            /* glibc's ld.so, whose malloc only serves until libc is loaded */
    struct code_range go_code; /* empty if there is none */
} Inventory;

struct inventory *inventory_take(const struct module *module,
                                 const struct allocator_search *search);
void inventory_free(struct inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* The definition of a name from the catalog or the search, behind a prefix; or NULL. */
const struct definition *inventory_find(const struct inventory *inventory, const char *prefix,
                                        const char *name);
