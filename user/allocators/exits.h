/* Where to catch a call's result without a return probe: at each return instruction of its body.
 * The kernel single-steps those, so branches before one take its place where nothing but moving
 * the result is left to do after them. */
#pragma once

#include "allocators/body.h"

/* Appends CALL_RESULT points, without file offset or heap, that avoid the addresses in taken.
 * Returns whether every return instruction is covered. */
bool exits_find(struct code *code, const struct body *body, GHashTable *taken, GArray *points);
