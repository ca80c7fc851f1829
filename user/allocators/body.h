/* A body is all the code that a call may run in its own frame: the function, its cold parts, and
 * whatever it reaches by tail jumps. */
#pragma once

#include "allocators/code.h"

typedef struct body {
    GPtrArray *instructions; /* const struct instruction */
    GPtrArray *departures;   /* those that jump to a stop, another module, or a computed target */
    GPtrArray *clearings;    /* but for those that jump to memset, as a calloc may end */
    bool whole;              /* else some of it could not be decoded, or it is too large */
} Body;

/* Jumps to the addresses in stops are not followed. */
struct body *body_read(struct code *code, uint64_t entry, GHashTable *stops);
void body_free(struct body *body);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Body, body_free)

static inline bool jumps(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

static inline bool falls_through(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
           instruction->flow == FLOW_CALL;
}
