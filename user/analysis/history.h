/* What earlier snapshots add to a new one: changes, verdicts, the order of sites, and the
 * conclusion. Its memory is bounded however long it runs. For one thread's use. */
#pragma once

#include "snapshot/snapshot.h"

struct history;

/* One for each process, and a new one after exec. */
struct history *history_new(void);
void history_free(struct history *history);

/* Records the snapshot, whose watched_seconds is its time, and completes it. Snapshots may come at
 * any intervals; the first is the reading made at the attach. */
void history_complete(struct history *history, struct process_snapshot *process);
