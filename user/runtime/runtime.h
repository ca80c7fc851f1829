/* What one allocator or virtual machine knows about itself. The rest of the program sees runtimes
 * only through this header. A new runtime is one struct runtime_type and one row in runtime.c.
 *
 * For each reading of the process, an observer calls survey and then walk_heap. For each snapshot
 * it calls describe, site_category for the sites that are new, and last of all correct. All of
 * these come from one thread; open may come from another. */
#pragma once

#include "ledger/ledger.h"
#include "runtime/survey.h"
#include "snapshot/snapshot.h"
#include "target/module.h"

union rule;
struct raw_frame;

enum extent_kind {
    EXTENT_BLOCK,      /* in use: a header, and then the block */
    EXTENT_FREE,       /* free, but the allocator cannot give it back */
    EXTENT_TRIMMABLE,  /* free, and a trim would give it back */
    EXTENT_BOOKKEEPING /* the allocator's own structures */
};

/* A part of a LABEL_HEAP range. What no extent covers failed a check, and is Unknown. */
struct extent {
    enum extent_kind kind;
    uint64_t start, end;
    uint64_t block; /* of an EXTENT_BLOCK: the address that the allocator returned */
};

typedef void extent_visitor(const struct extent *extent, void *context);

/* The first member of each runtime's own state. */
struct runtime {
    const struct runtime_type *type;
};

/* Every function after free may be NULL. Returned strings live as long as the runtime. */
struct runtime_type {
    /* Returns NULL, quickly, for a module that is not this runtime's. */
    struct runtime *(*open)(struct target *target, const struct loaded_module *loaded);
    void (*free)(struct runtime *runtime);

    /* "HotSpot 17", for the head of a report; or NULL. */
    const char *(*describe)(struct runtime *runtime);
    /* Labels address ranges and names threads. The runtime may not have started yet. */
    void (*survey)(struct runtime *runtime, struct survey *survey);
    /* Visits the extents of one range that this runtime's survey labelled LABEL_HEAP, in address
     * order. */
    void (*walk_heap)(struct runtime *runtime, struct survey *survey, const struct label *heap,
                      extent_visitor *visit, void *context);
    /* NULL leaves the site to the built-in rules. The user's rules come first, and for a mapping
     * so do labels. The answer is remembered, and the process may be gone. */
    const char *(*site_category)(struct runtime *runtime, const struct site_key *key,
                                 const struct backtrace *backtrace);
    /* The last word on categories, their details and the notes, from what survey has read. It moves
     * bytes between categories and keeps the totals. The sites are still there at level summary,
     * and process->exited tells whether the process can be read. A site's id is its number in the
     * ledger, which is NULL for a process that is not traced. */
    void (*correct)(struct runtime *runtime, struct process_snapshot *process,
                    struct ledger *ledger);

    /* Appends a struct probe_point for each place to probe, if the module is this runtime's. */
    void (*find_points)(const struct module *module, GArray *points);
    /* The rest are for the thread that unwinds. This takes what one of those probes has sent. */
    void (*notice)(struct runtime *runtime, uint64_t address);
    /* The rule for code in no file; false if the code is not this runtime's. */
    bool (*find_rule)(struct runtime *runtime, uint64_t address, union rule *rule);
    /* Returns a borrowed array of struct frame, innermost first, or NULL if the frame is not this
     * runtime's. Equal frames are one pointer. The epoch is that of the frame's walk. */
    const GPtrArray *(*name_frame)(struct runtime *runtime, const struct raw_frame *frame,
                                   uint32_t epoch);
};

/* Returns the runtime that lives in the module, or NULL. It is called when the module is mapped,
 * which may be before any of its code has run. */
struct runtime *runtime_open(struct target *target, const struct loaded_module *loaded);
void runtime_free(struct runtime *runtime);

/* Appends the probes that any runtime wants in the module. */
void runtimes_find_points(const struct module *module, GArray *points);

/* Has each of the runtimes survey the process, in the order of the table. */
void runtimes_survey(const GPtrArray *runtimes, struct survey *survey);
