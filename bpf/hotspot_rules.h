/* The rules and frames of HotSpot's generated code, as the probes and user space both see them. */
#pragma once

#include "walk_state.h"

/* The frame is found from fp. Its raw frame holds the Method and the address of the bytecode. */
union interpreted_rule {
    struct {
        __u64 kind : 8;
        __u64 bytecode_slot : 4;  /* in words below fp; 0 where the frame's copy is out of date */
        __u64 epoch_counter : 52; /* the address of a count that changes when a class is unloaded */
    };
    union rule rule;
};

/* No code can be at these addresses. The table of rules says under them where the VM counts its
 * epochs and its compilations. */
#define EPOCH_COUNTER_KEY 0x4a00000000000000
#define COMPILATION_COUNTER_KEY 0x4a00000000000001

union counter_rule {
    struct {
        __u64 kind : 8; /* RULE_NOT_CODE */
        __u64 address : 56;
    };
    union rule rule;
};

/* The frame has a fixed size. The code cache is reused without any system call, so the rule holds
 * only while its blob is in use and a guard in the blob's header has the same value: for a method,
 * that is its compile id. Its raw frame holds the return address and the guard. */
union compiled_rule {
    struct {
        __u64 kind : 8;
        __u64 frame_words : 11;    /* 0 if there is no way past it */
        __u64 guard_distance : 20; /* in bytes below the address */
        __u64 used_distance : 7;   /* of the flag that says "in use", in 4 bytes below the guard */
        __u64 guard : 18;          /* its low bits */
    };
    union rule rule;
};

#define GUARD_MASK ((1 << 18) - 1)
