/* How code for arm64 lays out its stack. The probes and user space both use it.
 *
 * A call leaves its return address in the link register, x30, and a function saves that where it
 * likes. It is the third register that a walk follows, which the walk knows as bx. */
#pragma once

#include <linux/types.h>

#define PUSHED_BY_CALL 0
/* The ABI has none, but Go keeps a frame pointer just below the stack pointer. */
#define RED_ZONE 16
#define LOWEST_FRAME_RECORD (-8) /* from sp */
/* Where a frame that is found by its frame pointer has bx, in words from its base. */
#define FRAME_RECORD_BX_SLOT (-1)

/* DWARF's numbers for the registers. */
#define REGISTER_FP 29
#define REGISTER_BX 30
#define REGISTER_SP 31

/* Where a signal frame keeps the interrupted registers, from the handler's return. */
#define SIGNAL_FP 544
#define SIGNAL_BX 552
#define SIGNAL_SP 560
#define SIGNAL_PC 568

/* glibc's struct pthread opens with a header of this size, and has its thread's storage above it.
 */
#define GLIBC_THREAD_HEADER_WORDS 24
#define MAX_TLS_ABOVE_THREAD (16 << 20)

struct arch_walk {
    __u64 address_mask; /* the bits above it may hold a return address's signature */
    /* A frame record need not be at the top of its frame, so it says little about the caller's sp.
     */
    __u8 sp_is_too_low;
};
