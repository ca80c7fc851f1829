/* Finishes the walks that the probes could not, and teaches them the rules that they lacked. It
 * knows one process's code as it was at the current place in the stream of events, so an address
 * is always read against the library that was there at the time. For one thread's use. */
#pragma once

#include "runtime/runtime.h"
#include "unwind/code_map.h"
#include "unwind/stack.h"
#include "walk_state.h"

/* A walk as the probes left it. */
struct sent_walk {
    const struct walk *walk;
    const struct raw_frame *frames; /* walk->depth of them */
    const char *copy;               /* of the stack, after a miss; it may be empty */
    uint64_t copy_address, copy_size;
};

/* Called for an address in no known code, to add what is missing. Returns false if it could not
 * look, so that nothing is concluded. */
typedef bool code_finder(void *context);

struct unwinder;

/* The table is the one that the probes read. */
struct unwinder *unwinder_new(struct rule_entry *table, uint32_t space, code_finder *find_code,
                              void *context);
void unwinder_free(struct unwinder *unwinder);

const GArray *unwinder_code(const struct unwinder *unwinder);
uint32_t unwinder_space(const struct unwinder *unwinder);
uint64_t unwinder_rule_count(const struct unwinder *unwinder);

/* The runtime is asked first about code in no file. Both must outlive the unwinder. */
void unwinder_add_runtime(struct unwinder *unwinder, struct runtime *runtime,
                          struct target *target);
void unwinder_add_code(struct unwinder *unwinder, const struct code *code);
/* The rules for the rest of the code carry over into the new space. */
void unwinder_remove_code(struct unwinder *unwinder, uint64_t start, uint64_t end, uint32_t space);

/* Appends a struct location for each frame, and returns whether the stack is complete. */
bool unwinder_finish(struct unwinder *unwinder, const struct sent_walk *sent, GArray *locations);
