/* Joins the books as they are now with the last reading, into the figures of a snapshot. */
#pragma once

#include "snapshot/reading.h"

struct figures_source {
    const struct observation *observation;
    const struct ledger_cut *cut;
    const GArray *origins;
    const struct census *census;
    const struct reading *reading; /* NULL if there has been none */
    bool is_stale;                 /* the process has run since the reading */
};

/* Fills in the totals, the map, the sites and the categories. */
void figures_fill(const struct figures_source *source, struct process_snapshot *process);
