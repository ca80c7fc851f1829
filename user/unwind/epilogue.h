/* Unwind rules for code that has no call frame information, such as all of musl. The way from an
 * address to the function's return shows what the frame holds. */
#pragma once

#include "target/module.h"
#include "walk_state.h"

/* The address is as in struct raw_frame. Fails if no way to a return can be followed. */
bool epilogue_rule(struct module *module, uint64_t address, union rule *rule);
