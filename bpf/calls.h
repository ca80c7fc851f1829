/* What a probe in an allocator means. User space packs it into the probe's 64-bit cookie. */
#pragma once

#include <linux/types.h>

enum call_kind {
    CALL_ALLOCATE,           /* returns a block of size * count bytes */
    CALL_ALLOCATE_INTO,      /* returns 0 and stores the block at *pointer: posix_memalign */
    CALL_REALLOCATE,         /* NULL for a size of 0 means that the old block was freed */
    CALL_REALLOCATE_OR_FREE, /* the old block is freed on failure too: reallocf */
    CALL_RESIZE, /* in place; returns the new size, less than size if it failed: xallocx */
    CALL_FREE,
    CALL_RESULT,  /* not an entry: a place where a call's result is known, see struct call_probe */
    CALL_SAMPLER, /* a probe of the sampler; count is its enum event_kind */
    CALL_LINKER,  /* the dynamic linker has changed its list of libraries, or is about to */
    CALL_EXIT,    /* the process is about to end */
    /* The entries of HotSpot's functions; pointer is the argument. */
    CALL_HOTSPOT_TAG,   /* the NMT tag of the thread's next allocation */
    CALL_HOTSPOT_ARENA, /* the address of an arena */
    CALL_KINDS,
};

/* When a CALL_RESULT on a branch counts, by the outcome of the comparison before it. */
enum call_condition {
    WHEN_ALWAYS,
    WHEN_EQUAL,
    WHEN_NOT_EQUAL,
};

/* An operand is a register, given as its index among the 64-bit words of struct pt_regs. */
#define OPERAND_NONE 0xff

struct call_probe {
    __u8 kind;
    /* For CALL_RESULT, pointer is the register that holds the result. Every probe but CALL_FREE
     * sits where the stack pointer and the return address are as they were at the entry; a
     * CALL_RESULT also needs the callee-saved registers to be the caller's. */
    __u8 pointer, size, count;
    __u8 has_return_probe : 1; /* else its result comes from CALL_RESULT probes */
    __u8 is_stepped : 1;       /* the kernel cannot emulate its instruction */
    __u8 heap;      /* 0 for every general allocator; each pool has a number of its own */
    __u8 allocator; /* index among the process's allocators */
    __u8 condition;
};
