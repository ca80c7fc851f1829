/* Interns the stacks of one process. For one thread's use; any thread may read the stacks. */
#pragma once

#include "unwind/stack.h"

struct stack_table;

struct stack_table *stack_table_new(void);
void stack_table_free(struct stack_table *table);

/* The table borrows the modules, and takes references to the named frames. Returns NULL for a new
 * stack unless may_add. */
const struct stack *stack_table_intern(struct stack_table *table, const struct location *locations,
                                       uint32_t depth, bool complete, bool may_add);
uint64_t stack_table_bytes(const struct stack_table *table);
