/* What a compiled method says about a return address: the methods inlined there, and their lines.
 */
#pragma once

#include "runtime/hotspot/code.h"

/* Adds a new struct frame for each, innermost first. Where the compiler left no record, as at an
 * instruction that is not a call, that is the compiled method alone with no line. */
void scopes_name(const struct vm *vm, const struct blob *method, uint64_t pc, GPtrArray *frames);
