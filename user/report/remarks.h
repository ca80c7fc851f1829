/* What every report for people says besides its figures: whose they are, and how far to trust
 * them. Each string is new, and safe to print. */
#pragma once

#include "snapshot/snapshot.h"

/* "pid 14027 java (HotSpot 17, glibc)" */
char *remark_on_identity(const struct process_snapshot *process);

/* "exited", "called exec" or "killed for lack of memory"; NULL while it runs. Not a new string. */
const char *remark_on_end(const struct snapshot *snapshot, const struct process_snapshot *process);

/* "No events lost. All stacks complete. Tracing slows this process by about 0.4%." */
char *remark_on_quality(const struct process_snapshot *process);
