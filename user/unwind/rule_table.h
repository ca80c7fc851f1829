/* Writes the table of rules that the probes read. For one thread's use. */
#pragma once

#include "walk_state.h"

#include <stdint.h>

/* The table has RULE_ENTRIES entries. A rule that is pushed out is only learned again. */
void rule_table_put(struct rule_entry *table, uint32_t space, uint64_t address, union rule rule);
void rule_table_remove(struct rule_entry *table, uint32_t space, uint64_t address);
