/* An image is one program's run in a process, from the attach, fork or exec to the next exec or
 * the exit. It holds the books and everything that they refer to. Reference counted. */
#pragma once

#include "analysis/history.h"
#include "events.h"
#include "snapshot/observer.h"
#include "target/cgroup.h"
#include "tracer/registry.h"
#include "unwind/stack_table.h"
#include "unwind/unwinder.h"

/* A module that the image has mapped. */
struct part {
    struct loaded_module loaded;
    const struct registry_entry *entry;
    struct runtime *runtime; /* or NULL */
    bool unmapped;           /* it is kept for the stacks that pass through it */
};

/* The booking thread adds to these, and any thread may read them. */
struct image_counters {
    uint64_t events;
    uint64_t stacks, stacks_missed;
    uint64_t allocated_bytes; /* in blocks, freed or not */
    uint64_t rules;
    uint64_t lost_calls, lost_ranges, lost_children;
    uint64_t gaps; /* times when the allocator probes were out */
};

struct image {
    struct target *target;
    uint64_t serial; /* its first space */
    uint32_t execs;  /* as in struct process_state */
    uint64_t start_ms;
    bool from_start;
    _Atomic bool unsampled;    /* --inject was refused, so no call is seen */
    uint64_t dropped_at_start; /* the probes' count of stacks runs on across an exec */
    struct ledger *ledger;
    struct ledger_budget *budget;
    struct stack_table *stacks;
    struct image_counters counters;

    GMutex lock;           /* for these three */
    GArray *parts;         /* struct part; the program comes first */
    GPtrArray *allocators; /* struct allocator, by site_key.allocator; borrowed from the parts */
    GPtrArray *notes;

    /* The report thread's. */
    struct observer *observer;
    struct history *history;
    struct cgroup *cgroup;
    char name[16]; /* the last that was read */
};
typedef struct image Image;

struct image *image_new(struct target *target, const struct process_state *state, uint32_t space,
                        struct ledger_budget *budget);
struct image *image_ref(struct image *image);
void image_unref(struct image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_unref)

/* A copy of the parts that are mapped now. They stay valid as long as the image. */
GArray *image_mapped_parts(struct image *image);

/* Adds a sentence to every later report, once. */
void image_note(struct image *image, const char *format, ...) G_GNUC_PRINTF(2, 3);
