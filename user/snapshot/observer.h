/* Makes the snapshots of one process, from its ledger, /proc and its runtimes. It remembers the
 * names of stacks and its last reading, which serves once the process is gone, and while a costly
 * reading is not yet due. For one thread's use. */
#pragma once

#include "allocators/allocators.h"
#include "analysis/rules.h"
#include "ledger/ledger.h"
#include "snapshot/snapshot.h"
#include "symbols/symbolizer.h"

struct observer_options {
    const struct category_rules *rules;
    uint64_t older_ms; /* sites count only live blocks and regions at least this old */
    bool list_blocks;
    uint64_t sample_bytes;
};

/* What the tracer knows at the time of one snapshot. All of it is borrowed for the call. */
struct observation {
    struct ledger *ledger; /* NULL for a process that is not traced */
    uint64_t now_ms;       /* on the ledger's clock */
    enum level level;
    const GArray *modules;       /* struct loaded_module */
    const GPtrArray *allocators; /* struct allocator, by site_key.allocator */
    const GPtrArray *runtimes;   /* struct runtime; see runtime/runtime.h */
    bool ended;       /* it has exited or called exec: /proc no longer describes these books */
    bool from_start;  /* no allocation was made before the probes were in place */
    bool lost_blocks; /* allocator events were lost, or the probes were out for a while */
    bool lost_ranges; /* mapping or page events were lost */
    bool fresh;       /* someone is waiting for this one: read everything now, due or not */
};

struct observer;

/* The symbolizer and the rules must outlive the observer. */
struct observer *observer_new(struct target *target, struct symbolizer *symbolizer,
                              const struct observer_options *options);
void observer_free(struct observer *observer);

/* Returns a new process snapshot, with categories. The caller adds what only a tracer knows (name,
 * serial, time watched, overhead, its own statistics and notes), and history adds growth. */
struct process_snapshot *observer_take(struct observer *observer,
                                       const struct observation *observation);
