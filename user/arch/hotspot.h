/* What HotSpot's frames look like on this architecture. */
#pragma once

#include "runtime/hotspot/vm.h"

/* For an interpreted frame that will go on at pc: where it keeps the address of its bytecode, in
 * words below fp. It is 0 if what is there may be out of date. */
unsigned arch_hotspot_bytecode_slot(const struct vm *vm, uint64_t pc);

/* The size, in words, of a compiled method's frame when it is stopped at an instruction of its
 * prologue; 0 if that is not known. */
uint32_t arch_hotspot_prologue_frame_words(const struct vm *vm, uint64_t address);
