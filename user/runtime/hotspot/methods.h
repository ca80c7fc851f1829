/* Java methods into frames with a name, a file and a line. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "snapshot/frame.h"

#define NO_BCI UINT32_MAX

/* Each returns a new frame, which has no name if the address does not hold a sound Method. */
struct frame *methods_name(const struct vm *vm, uint64_t method, uint32_t bci);
/* The interpreter keeps the address of its bytecode, which must lie in the method; 0 for none. */
struct frame *methods_name_interpreted(const struct vm *vm, uint64_t method, uint64_t bytecode);
