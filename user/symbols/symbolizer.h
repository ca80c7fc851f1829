/* Locations into frames: function, file, line and inlined callers. For one thread's use. */
#pragma once

#include "unwind/stack.h"

struct symbolizer;

struct symbolizer *symbolizer_new(void);
void symbolizer_free(struct symbolizer *symbolizer);

/* Stores a new reference in backtraces[i] for each stacks[i]. It cannot fail: what has no name
 * keeps its module and address. Debug files are looked for in the target's root. They are open only
 * during the call, and the names are remembered, so pass all the new stacks at once. Each module
 * with new addresses is read by a short-lived child process. */
void symbolizer_name(struct symbolizer *symbolizer, struct target *target,
                     const struct stack *const *stacks, size_t count,
                     struct backtrace **backtraces);
