/* The costly part of a snapshot: smaps, the pagemap, the heaps and every live block, read once and
 * divided so that each resident byte has one owner. */
#pragma once

#include "snapshot/census.h"
#include "snapshot/origins.h"
#include "target/residency.h"

struct site_reading {
    struct weight weight;                  /* of what is old enough to be shown */
    struct weight counted;                 /* of a malloc site: all of it, for its category */
    struct usage unsampled;                /* what its samples stand for, beyond themselves */
    uint64_t live_bytes, accessible_bytes; /* in the ledger, at the time */
};

struct reading {
    /* The map, the totals and the heap summary; and the categories, without the malloc sites. */
    struct process_snapshot *process;
    uint64_t taken_ms;
    guint site_count;
    struct site_reading *sites;
    uint64_t *pinned;        /* by site */
    uint64_t block_bytes;    /* the address space that malloc sites took from the mappings */
    uint64_t unwalked_free;  /* resident, in mappings that hold only traced blocks */
    uint64_t unwalked_mixed; /* resident, in mappings that may hold untraced ones too */
    bool complete;           /* all of the pagemap was read */
};

struct reading_request {
    struct target *target;
    const struct category_rules *rules;
    const struct observation *observation;
    const struct ledger_cut *cut;
    GArray *origins;
    struct census *census; /* new; the reading adds the blocks to it */
    const struct reading *previous;
    bool saw_every_call; /* no allocation since the attach can have been missed */
};

/* NULL if the process cannot be read, as when it is exiting. */
struct reading *reading_take(const struct reading_request *request, GError **error);
void reading_free(struct reading *reading);

/* Appends a copy of the entry, with the process's own strings. */
void map_append(struct process_snapshot *process, const struct map_entry *entry);
