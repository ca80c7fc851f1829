/* Turns a module's call frame information into the small rules that a walk follows. */
#pragma once

#include "target/module.h"
#include "walk_state.h"

#define FRAME_POINTER_RULE \
    ((union rule){.kind = RULE_GUESS, .fp_slot = -2, .bx_slot = FRAME_RECORD_BX_SLOT, .offset = 16})

/* The rule for the frame at an address in the module; never RULE_UNKNOWN. The module keeps what
 * was read of it, so only one thread may call this. */
union rule cfi_rule(struct module *module, uint64_t address);
