/* The part of vmlinux.h that is particular to arm64. */
#pragma once

#include <linux/types.h>

/* Its layout is ABI up to pstate, and probes index it by number, so it is not relocated. */
struct pt_regs {
    __u64 regs[31], sp, pc, pstate;
    __u64 orig_x0;
    __s32 syscallno;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
    unsigned long flags;
};

struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};

#pragma clang attribute pop
