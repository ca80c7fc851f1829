/* The part of vmlinux.h that is particular to x86-64. */
#pragma once

#include <linux/types.h>

/* Its layout is ABI, and probes index it by number, so it is not relocated. */
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
    __u32 status;
};

struct thread_struct {
    unsigned long fsbase;
};

#pragma clang attribute pop
