/* From a site's event to its interned stack. */
#pragma once

#include "events.h"
#include "ledger/ledger.h"
#include "unwind/stack_table.h"
#include "unwind/unwinder.h"

/* Appends to an array of struct location: the kernel's frames, then, unless the unwinder is NULL,
 * those in user space. Returns whether the stack is complete. */
bool site_stack_locate(const struct site_event *site, struct unwinder *unwinder, GArray *locations);

/* Charges the budget for a new stack, and returns NULL for one once that is spent. */
const struct stack *site_stack_intern(struct stack_table *stacks, struct ledger_budget *budget,
                                      const GArray *locations, bool complete);
