/* From a site's event to its interned stack. */
#pragma once

#include "events.h"
#include "ledger/ledger.h"
#include "unwind/stack_table.h"
#include "unwind/unwinder.h"

/* These append to an array of struct location. The second appends nothing if the unwinder is NULL,
 * and returns whether the stack is complete. */
void site_stack_locate_kernel(const struct site_event *site, GArray *locations);
bool site_stack_locate_user(const struct site_event *site, struct unwinder *unwinder,
                            GArray *locations);

/* Charges the budget for a new stack, and returns NULL for one once it admits no more sites. */
const struct stack *site_stack_intern(struct stack_table *stacks, struct ledger_budget *budget,
                                      const GArray *locations, bool complete);
