/* The GNU C library: its malloc arenas, and the stacks of its threads. Both are found by their
 * shape, so it needs no symbols and works on a static program too. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type GLIBC_RUNTIME;
