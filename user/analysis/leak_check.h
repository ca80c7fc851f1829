/* --fail-on-leak. Of a process that has exited, every block that was never freed counts; of one
 * that still runs, those at sites not known to be steady. Mappings and pages count if their site
 * is growing. Suppressed sites and doubtful bytes never count. */
#pragma once

#include "analysis/suppressions.h"
#include "snapshot/snapshot.h"

/* These are exit statuses. */
enum leak_check {
    LEAK_CHECK_PASSED = 0,
    LEAK_CHECK_BLIND = 1,   /* a leak would not have been seen */
    LEAK_CHECK_FAILED = 23, /* as LeakSanitizer's */
};

struct leak_tally;

/* It borrows the suppressions, which may be NULL. */
struct leak_tally *leak_tally_new(struct suppressions *suppressions);
void leak_tally_free(struct leak_tally *tally);

/* Reports keep only some of the processes that have exited, so each is counted as it goes. */
void leak_tally_add_exited(struct leak_tally *tally, const struct process_snapshot *process);

/* Counts the rest. *summary is a new sentence either way. */
enum leak_check leak_tally_finish(struct leak_tally *tally, const struct snapshot *last,
                                  uint64_t allowed_bytes, char **summary);
