/* Knows, for each module, the allocators in it and the probes that they need. All processes share
 * it. For the booking thread's use; any thread may read an entry. */
#pragma once

#include "cli/config.h"

struct registry_entry {
    GPtrArray *allocators; /* struct allocator */
    /* The struct probe_point of them all. Probes outlive an exec, and allocators' places in a
     * process's list do not, so call.allocator is registry_allocator_id() of the name. */
    GArray *points;
};

struct registry;

/* The configuration must outlive it. See struct trial for the second argument. */
struct registry *registry_new(const struct config *config, bool returns_pass_seccomp);
void registry_free(struct registry *registry);

struct module_cache *registry_modules(struct registry *registry);
struct module *registry_open(struct registry *registry, struct target *target,
                             const struct mapping *mapping, GError **error);

/* The entry lives as long as the module. */
const struct registry_entry *registry_describe(struct registry *registry, struct module *module);
uint8_t registry_allocator_id(struct registry *registry, const char *name);

/* Warns, once, of each -O, --symbols-prefix and --pool that has matched no module so far. Any
 * thread may call this. */
void registry_warn_of_unmatched(struct registry *registry);
