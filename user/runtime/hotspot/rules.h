/* How to unwind through an address in HotSpot's generated code. */
#pragma once

#include "hotspot_rules.h"
#include "runtime/hotspot/code.h"

/* False if the address is outside the code cache. A free part of it gets RULE_UNKNOWN, since it
 * may hold code later. */
bool rules_find(const struct vm *vm, uint64_t address, union rule *rule);

/* What a compiled rule for the blob is checked against. */
uint32_t rules_guard(const struct blob *blob);
