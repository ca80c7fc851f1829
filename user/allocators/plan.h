/* From the entry points of a module's allocators to probes that don't clash with each other. */
#pragma once

#include "allocators/entrance.h"

/* How the result of a call may be caught. */
enum result_policy {
    RESULT_BY_RETURN_PROBE,
    RESULT_BY_EXITS_OR_RETURN_PROBE, /* the latter only if some exit can't be found */
    RESULT_BY_EXITS,
};

struct plan_entry {
    struct function function;
    char *name;
    struct allocator *allocator;
    uint8_t heap;
    enum result_policy policy;
    bool may_be_wrapper; /* it may be the C++ library's, linked into the same module */
};

/* Adds the points, entries and notes of each struct plan_entry to its allocator. Of several entries
 * at one address, the first gives the meaning. */
void plan_probes(const struct module *module, GPtrArray *entries);
