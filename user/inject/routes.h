/* Which words of a process lead to its allocator, and what they must hold to lead to the sampler.
 *
 * There are two kinds. A slot, such as a GOT entry, is redirected only if it holds the allocator's
 * function now, so no call can end up at another allocator. And the allocator's own entries in
 * .dynsym are redirected, so the dynamic linker itself picks the sampler from then on: for lazy
 * binding, dlopen and dlsym. */
#pragma once

#include "inject/linkage.h"
#include "inject/payload.h"

struct routes {
    struct loaded_module library; /* the one whose malloc the program gets */
    struct sampler_allocator allocator;
    GHashTable *names; /* the set of all that it exports those functions by */
    bool misses_new;   /* the library has an operator new that we leave alone */
};

struct edit {
    uint64_t address, value;
};

enum outcome routes_find(struct routes *routes, const struct linkage *linkage, GError **error);
void routes_clear(struct routes *routes);

enum destination {
    TO_ALLOCATOR,
    TO_SAMPLER,
};

/* A new array of the struct edit that are still to be made. `sampler` is where it is mapped, or 0
 * before that. Fails if something else has redirected the allocator's exports. */
GArray *routes_plan(const struct routes *routes, const struct linkage *linkage,
                    const struct payload *payload, uint64_t sampler, enum destination destination,
                    GError **error);
