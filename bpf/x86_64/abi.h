/* How code for x86-64 lays out its stack. The probes and user space both use it. */
#pragma once

#define PUSHED_BY_CALL 8
#define RED_ZONE 128
#define LOWEST_FRAME_RECORD 0 /* from sp */
/* Where a frame that is found by its frame pointer has bx, in words from its base. */
#define FRAME_RECORD_BX_SLOT SLOT_LOST

/* DWARF's numbers for the registers. */
#define REGISTER_BX 3
#define REGISTER_FP 6
#define REGISTER_SP 7

/* Where a signal frame keeps the interrupted registers, from the handler's return. */
#define SIGNAL_FP 120
#define SIGNAL_BX 128
#define SIGNAL_SP 160
#define SIGNAL_PC 168

/* glibc's struct pthread opens with a header of this size, and has its thread's storage below it.
 */
#define GLIBC_THREAD_HEADER_WORDS 88
#define MAX_TLS_ABOVE_THREAD 0

struct arch_walk {
};
