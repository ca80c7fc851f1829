/* The sampler in one program's run: finding or loading it, and leading calls to it and away again.
 * Once loaded it stays, since a thread may be inside it or have saved a pointer to it. Errors give
 * only the cause. For the use of one thread. */
#pragma once

#include "inject/outcome.h"
#include "inject/routes.h"

/* What all injections share. */
struct injector {
    struct payload *payload;
    struct module_cache *modules; /* borrowed */
    uint64_t mean_bytes;
};

struct injector *injector_new(struct module_cache *modules, uint64_t mean_bytes, GError **error);
void injector_free(struct injector *injector);

struct injection {
    const struct injector *injector;
    struct linkage linkage;
    struct routes routes;
    struct loaded_module sampler; /* from injection_load() on */
    int claim;                    /* holds a lock that keeps other tracers off */
};

struct injection *injection_new(const struct injector *injector, struct target *target);
/* Leaves the process as it is. */
void injection_free(struct injection *injection);

/* Finds the allocator, and only reads. */
enum outcome injection_examine(struct injection *injection, GError **error);
/* See loader_load(). A sampler that is there already is used again. */
bool injection_load(struct injection *injection, volatile uint32_t *loading_thread, GError **error);

/* Threads are held only if there is a word to change. *changed tells whether there was. */
bool injection_route(struct injection *injection, enum destination destination, bool *changed,
                     GError **error);

/* How many samples have found no room in it, ever. */
uint64_t injection_dropped(const struct injection *injection);
