/* The state of a walk up a stack, and the rules that drive it. A walk that the probes cannot
 * finish travels to user space in this form and goes on there. */
#pragma once

#include "abi.h"

#include <linux/types.h>

#define MAX_FRAMES 512
#define MAX_HIJACKED 4

enum rule_kind {
    RULE_UNKNOWN,
    /* The frame's base, which was its caller's sp, is a register plus the offset... */
    RULE_SP,
    RULE_FP,
    RULE_BX,
    RULE_REALIGNED, /* ...or is stored there, from fp; then the slots count from fp too */
    RULE_GUESS,     /* no unwind data: trust the frame pointer if it looks like one */
    RULE_SIGNAL,
    RULE_OUTERMOST,
    RULE_CUT,      /* a real frame with no way past it */
    RULE_NOT_CODE, /* an earlier step went wrong */
    /* hotspot_rules.h */
    RULE_INTERPRETED,
    RULE_COMPILED,
    RULE_DEOPTIMISED,
    RULE_STUB,
};

#define SLOT_UNCHANGED 127
#define SLOT_LOST 126

union rule {
    struct {
        __u8 kind;
        __s8 fp_slot, bx_slot;    /* where the caller's registers are, in words from the base */
        __u8 slots_from_register; /* ...or from the register, as in a large frame of arm64 */
        __s32 offset;
    };
    __u64 bits;
};

/* User space writes the table while the probes read it, with no lock. The check is the key xor
 * the rule, so a torn entry matches nothing. */
struct rule_entry {
    __u64 check, rule;
};

#define RULE_ENTRIES 131072
#define RULE_PROBES 8

static inline __attribute__((always_inline)) __u64 hash_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 29);
}

static inline __attribute__((always_inline)) __u64 rule_key(__u32 space, __u64 address)
{
    return hash_mix(space * 0xd6e8feb86659fd93, address);
}

static inline __attribute__((always_inline)) __u32 rule_index(__u64 key, __u32 probe)
{
    return ((key >> 40) + probe * (key | 1)) % RULE_ENTRIES;
}

enum raw_frame_kind {
    RAW_FRAME_NATIVE,
    RAW_FRAME_INTERPRETED,
    RAW_FRAME_COMPILED,
};

struct raw_frame {
    __u64 address; /* inside the instruction: a return address has had 1 taken off */
    __u64 extra;   /* the kind in the low byte; the rest is the kind's own */
};

enum walk_status {
    WALK_RUNNING,
    WALK_COMPLETE,
    WALK_CUT,
    WALK_MISSED, /* no rule for the address */
};

/* Few frames need fp or bx, so a walk notes where they were saved and reads them only then. */
struct saved_register {
    __u64 value;
    __u64 saved_at; /* or 0 if value holds it */
};

/* A return address that a return probe has replaced with the kernel's trampoline. */
struct hijacked_return {
    __u64 entry_sp, address;
};

struct walk {
    __u64 address; /* of the next frame, as in struct raw_frame */
    __u64 sp;
    struct saved_register fp, bx;
    __u64 hash;
    __u64 trampoline;
    struct hijacked_return hijacked[MAX_HIJACKED];
    __u32 space;
    __u32 depth;
    __u32 epoch;            /* of a runtime's frames; 0 before the first that needs one */
    __u32 next_compilation; /* at a miss, the id that a runtime's next one would get; else 0 */
    __u8 status;
    __u8 guessed;
    struct arch_walk arch;
};

/* What can be told of a call whose return address was replaced. */
enum call_progress {
    CALL_RUNNING,
    CALL_ABANDONED,
    CALL_IN_DOUBT,
};
