/* What HotSpot's frames look like on this architecture. */
#pragma once

#include "runtime/hotspot/vm.h"

/* For an interpreted frame that will go on at pc: where it keeps the address of its bytecode, in
 * words below fp. It is 0 if what is there may be out of date. */
unsigned arch_hotspot_bytecode_slot(const struct vm *vm, uint64_t pc);

/* The size, in words, of a compiled method's frame when it is stopped at an instruction of its
 * prologue; 1 if it has only its return address, and 0 if that is not known. */
uint32_t arch_hotspot_prologue_frame_words(const struct vm *vm, uint64_t address);

/* The words that compiled code has put below its frame for the call that returns to pc. */
uint32_t arch_hotspot_pushed_words(const struct vm *vm, uint64_t pc);
