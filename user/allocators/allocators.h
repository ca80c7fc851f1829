/* From an ELF file to the allocators in it, and the places to probe them. */
#pragma once

#include "calls.h"
#include "target/module.h"

/* A user's own pair of functions, such as a pool's. Arguments count from 1. */
struct pool_spec {
    char *allocate, *release;
    unsigned size_argument, pointer_argument;
};

struct allocator_search {
    const char *prefix;            /* also try the standard names behind this prefix; or NULL */
    const struct pool_spec *pools; /* pool i gets heap number i + 1 */
    size_t pool_count;
    bool named_by_user;    /* take the module's malloc even if it is no allocator that we know */
    bool no_return_probes; /* they would kill this process: find results by CALL_RESULT alone */
};

struct probe_point {
    uint64_t address, file_offset;
    struct call_probe call; /* call.allocator is left for the caller to fill in */
    bool emulated;          /* else the kernel single-steps it, at several times the cost */
};

struct code_range {
    uint64_t start, end;
};

struct allocator {
    char *name;            /* "glibc", "jemalloc", or a pool's allocate function */
    struct module *module; /* borrowed */
    bool is_pool;
    bool fills_module; /* the module is nothing else, so every mapping that it makes is heap */
    GArray *points;    /* struct probe_point; no address comes twice in a module */
    GArray *entries;   /* struct code_range of each entry point, in module addresses */
    GPtrArray *notes;  /* sentences for the report, on what could not be probed safely */
};

/* Returns a new array that owns its struct allocator; it is empty for most modules. */
GPtrArray *allocators_find(struct module *module, const struct allocator_search *search);

/* Parses ALLOCATE[:SIZE_ARGUMENT],FREE[:POINTER_ARGUMENT]; both arguments default to 1. */
bool pool_spec_parse(const char *text, struct pool_spec *pool, GError **error);
void pool_spec_clear(struct pool_spec *pool);
