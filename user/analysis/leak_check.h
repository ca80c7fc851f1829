/* --fail-on-leak. Of a process that has exited, every block that was never freed counts; of one
 * that still runs, those at sites not known to be steady. Mappings and pages count if their site
 * is growing. Suppressed sites and doubtful bytes never count. For one thread's use. */
#pragma once

#include "snapshot/snapshot.h"

/* The exit status, which is LeakSanitizer's too. */
#define LEAK_CHECK_STATUS 23

struct leak_check;

/* The path of the suppressions may be NULL. */
struct leak_check *leak_check_new(uint64_t allowed_bytes, const char *suppressions, GError **error);
void leak_check_free(struct leak_check *check);

/* Give it every snapshot, since a process that has ended is only in one. */
void leak_check_add(struct leak_check *check, const struct snapshot *snapshot);

/* Whether no more than the allowed bytes leaked. *summary is a new sentence either way. */
bool leak_check_passes(const struct leak_check *check, char **summary);
