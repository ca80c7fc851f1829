/* A function that ends in a jump to another leaves no frame: `int *f() { return new int; }` is
 * gone from the stack by the time that malloc runs. But its caller's code still calls it. */
#pragma once

#include "unwind/stack.h"

/* Inserts such functions into an array of struct location, each at its jump. If the stack is that
 * of a call to one of the allocators, they are given, else NULL. */
void tail_calls_restore(GArray *locations, const GPtrArray *allocators);
