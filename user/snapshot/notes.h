/* The sentences that say what the figures of a snapshot rest on, and what they miss. */
#pragma once

#include "snapshot/figures.h"

/* The resident bytes of the reading that no traced call explains. */
uint64_t notes_unexplained(const struct reading *reading, const struct observation *observation);

void notes_add_merged_sites(const struct ledger_statistics *books,
                            struct process_snapshot *process);

/* unexplained_growth is how much that figure has risen while the allocators were being watched. */
void notes_add(const struct figures_source *source, uint64_t unexplained_growth,
               struct process_snapshot *process);
