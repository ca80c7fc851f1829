/* The stacks of a recording, each read once and only when it is asked for. */
#pragma once

#include "store/reader.h"

struct stacks;

struct stacks *stacks_new(struct reader *reader);
void stacks_free(struct stacks *stacks);

/* Returns a new reference. */
struct backtrace *stacks_get(struct stacks *stacks, uint32_t id, GError **error);
