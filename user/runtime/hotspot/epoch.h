/* Metaspace is reused once a class is unloaded, so the address of a Method names it only for so
 * long. An epoch is a span of time in which no class was. */
#pragma once

#include "runtime/hotspot/vm.h"

/* The address of a 32-bit counter that changes between two epochs. */
uint64_t epoch_find_counter(const struct vm *vm);

/* As struct walk has it. */
uint32_t epoch_now(const struct vm *vm);
