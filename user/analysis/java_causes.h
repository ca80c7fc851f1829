/* The ways in which Java code usually holds on to native memory, known by the stack. */
#pragma once

#include "snapshot/snapshot.h"

/* A sentence, without its full stop, on what the memory is and what frees it; or NULL. */
const char *java_cause_of(const struct backtrace *backtrace);

/* A JVM fills its heap and its code cache as it warms up, and that is no leak. For such a category
 * or site these give a clause that says why, and for any other NULL. */
const char *java_bound_of_category(const struct process_snapshot *process, const char *category);
const char *java_bound_of_site(const struct process_snapshot *process, const struct site *site);
