/* The room in which a stack is walked, and the functions that work in it. They are global, so that
 * the verifier checks each once for a program, not once for every path that leads to it. */
#pragma once

#include "state.h"

#define WINDOW_SIZE 4096

enum walk_start {
    START_AT_INSTRUCTION,
    START_AFTER_CALL,
    START_AT_RETURN, /* the return address is where the call left it */
};

/* Room for one walk. Uprobe programs can be preempted, so it is claimed rather than per-CPU. */
struct walker {
    __u32 claimed;
    __u32 start; /* enum walk_start */
    __u64 window_address, window_size;
    /* One read of the stack serves many frames. */
    __u64 window[WINDOW_SIZE / 8] __attribute__((aligned(64)));
    /* The event ends with its walk, and the frames follow, just as in the ring. */
    union {
        struct site_event site;
        struct {
            char before_walk[__builtin_offsetof(struct site_event, walk)];
            struct walk walk;
        };
    };
    struct raw_frame frames[MAX_FRAMES];
} __attribute__((aligned(64)));

/* Finishes the walk, and sends the site if it is new. Returns its id, or 0 if user space could not
 * be told. */
__u64 identify_site(struct walker *walker);

/* Takes the steps that need nothing but the window, as many as it can. */
int walk_plain_frames(struct walker *walker);
