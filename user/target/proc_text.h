/* Numbers from the text of /proc/PID/stat and /proc/PID/status. Each is 0 if the text is NULL or
 * lacks it. */
#pragma once

#include <limits.h>
#include <stdint.h>

/* As proc(5) numbers them. */
enum stat_field {
    STAT_NAME = 2,
    STAT_FLAGS = 9,
    STAT_KERNEL_TICKS = 15,
    STAT_THREADS = 20,
    STAT_START_TICKS = 22,
    STAT_VIRTUAL_BYTES = 23,
    STAT_RSS_PAGES = 24,
};

#define PF_KTHREAD 0x00200000 /* in STAT_FLAGS */

uint64_t proc_stat_number(const char *stat, enum stat_field field);

/* NSpid lists a number for each namespace, with the innermost last. */
#define STATUS_LAST UINT_MAX

/* The number at that position on the field's line, counted from 0; or the last before it. */
uint64_t proc_status_number(const char *status, const char *field, unsigned position);
