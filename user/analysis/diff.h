/* Two snapshots of a process, side by side. They may come from different runs, so sites are paired
 * by kind, category, thread name and the names of their frames, never by id. */
#pragma once

#include "snapshot/snapshot.h"

/* The baseline's snapshot of the same process, or NULL. With by_name, the first of the same name
 * will do. */
const struct process_snapshot *diff_find_process(const struct snapshot *baseline,
                                                 const struct process_snapshot *process,
                                                 bool by_name);

/* On the side where the category is missing, it has a name and no bytes. */
struct category_pair {
    struct category before, now;
};

struct site_figures {
    uint64_t live_bytes, live_count, total_bytes, total_count;
    struct usage usage;
};

struct site_pair {
    const struct site *site; /* for its names; the baseline's if it is gone */
    struct site_figures before, now;
};

/* Each returns a new array that borrows from both snapshots; before may be NULL. Categories keep
 * their order. Sites that read the same are summed, and the greatest growth comes first. */
GArray *diff_categories(const struct process_snapshot *before, const struct process_snapshot *now);
GArray *diff_sites(const struct process_snapshot *before, const struct process_snapshot *now);

void site_figures_add(struct site_figures *figures, const struct site *site);
