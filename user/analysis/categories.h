/* Sums of usage, and the table of categories of a snapshot that is being made. */
#pragma once

#include "snapshot/snapshot.h"

static inline void usage_add(struct usage *sum, const struct usage *more)
{
    sum->reserved += more->reserved;
    sum->committed += more->committed;
    sum->resident += more->resident;
    sum->swap += more->swap;
}

/* Takes as much of each figure as there is, and returns what it took. Since bytes only ever move
 * this way, the categories add up whatever changes while we read. */
static inline struct usage usage_take(struct usage *from, const struct usage *wanted)
{
    struct usage taken = {
        MIN(from->reserved, wanted->reserved),
        MIN(from->committed, wanted->committed),
        MIN(from->resident, wanted->resident),
        MIN(from->swap, wanted->swap),
    };
    from->reserved -= taken.reserved;
    from->committed -= taken.committed;
    from->resident -= taken.resident;
    from->swap -= taken.swap;
    return taken;
}

/* Adds the category if it is new. The pointer is valid until the next one is added. */
struct category *categories_get(struct process_snapshot *process, const char *name);
struct category *categories_add(struct process_snapshot *process, const char *name,
                                const struct usage *usage);
/* Moves as much as there is, and returns what it moved. */
struct usage categories_move(struct process_snapshot *process, const char *from, const char *to,
                             const struct usage *usage);
void categories_detail(struct process_snapshot *process, const char *name, const char *label,
                       uint64_t bytes, uint64_t count);

/* Drops the categories that are empty and that no site names, and puts the largest first. */
void categories_finish(struct process_snapshot *process);
