/* What the live view shows, and how keys change it. It knows nothing of the terminal. */
#pragma once

#include "snapshot/snapshot.h"

enum column {
    COLUMN_RESIDENT,
    COLUMN_CHANGE,
    COLUMN_LIVE,
    COLUMN_BLOCKS,
    COLUMN_ALLOCATED,
    COLUMN_VERDICT, /* the order of the other reports */
    COLUMN_COUNT,
};

struct site_row {
    const struct site *site;
    int64_t figures[COLUMN_COUNT];
};

struct category_row {
    const struct category *category;
    int64_t change;
};

struct view {
    uint64_t scale;
    bool ignore_free;
    struct snapshot *snapshot, *baseline;   /* each may be NULL */
    const struct process_snapshot *process; /* NULL if the snapshot has none */
    GArray *categories, *sites;             /* their rows, in order */
    enum column sorted_by;
    bool rising;
    int selected;    /* a row of `sites` */
    bool following;  /* the selection stays with its site, and not with its row */
    bool stack_open; /* of the selected site */
    int first_frame;
};

void view_init(struct view *view, uint64_t scale, bool ignore_free);
void view_clear(struct view *view);

/* Takes a reference of its own. */
void view_show(struct view *view, struct snapshot *snapshot);

/* Through the sites, or through the open stack. */
void view_move(struct view *view, int rows);
void view_open_stack(struct view *view, bool open);
void view_sort(struct view *view, enum column column, bool rising);
/* Changes count from now on if `set`, else from the start again. */
void view_set_baseline(struct view *view, bool set);
void view_next_process(struct view *view);
