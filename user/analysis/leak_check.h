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

/* The suppressions may be NULL. *summary is a new sentence either way. */
enum leak_check leak_check_run(const struct snapshot *snapshot, uint64_t allowed_bytes,
                               struct suppressions *suppressions, char **summary);
