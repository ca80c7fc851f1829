/* --fail-on-leak. Of a process that has exited, every block that was never freed counts; of one
 * that still runs, those at sites not known to be steady. Mappings and pages count if their site
 * is growing. Suppressed sites and doubtful bytes never count. */
#pragma once

#include "analysis/suppressions.h"
#include "snapshot/snapshot.h"

/* The exit status, which is LeakSanitizer's too. */
#define LEAK_CHECK_STATUS 23

/* The suppressions may be NULL. *summary is a new sentence either way. */
bool leak_check_passes(const struct snapshot *snapshot, uint64_t allowed_bytes,
                       struct suppressions *suppressions, char **summary);
