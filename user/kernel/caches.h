/* The kernel's own account of its slab caches, and the names that reports know them by. */
#pragma once

#include "kernel_events.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CATEGORY_KERNEL_PAGES "Kernel Pages"
#define CATEGORY_PER_CPU "Per-CPU"
#define CATEGORY_LARGE_KMALLOC "kmalloc-large"

/* An interned string. kmalloc's tracepoint gives only a size, so its caches of one size (accounted,
 * reclaimable, for DMA) go by one name, such as "kmalloc-1k". */
const char *cache_name(enum kernel_allocator allocator, const char *name, uint64_t size);

struct cache {
    uint64_t slab_bytes; /* all of its pages */
    uint64_t used_bytes, objects;
    uint64_t least_used_bytes; /* at any reading */
};

/* A new, empty table from cache_name() to struct cache. */
GHashTable *caches_new(void);
/* Brings it up to date from the text of /proc/slabinfo. A cache that is gone stays, empty. */
void caches_update(GHashTable *caches, const char *slabinfo);

/* How many of the bytes that we take to be live in a cache are more than it has grown by. They were
 * freed unseen, or took the place of older objects; either way they are no sure leak. A gap within
 * the tolerance counts as none. */
uint64_t cache_shortfall(const struct cache *cache, uint64_t live_bytes, uint64_t tolerance);

/* Whether the kernel empties it when memory runs short, as it does dentry. */
bool cache_is_reclaimable(const char *name);
