/* Frames and sites in words. Every string that comes back is new, and safe to print. */
#pragma once

#include "snapshot/snapshot.h"

/* "compress (replies.c:31)", "deflateInit2_ (libz.so.1)", or "libz.so.1+0x3f20". */
char *frame_describe(const struct frame *frame);

/* Whether the frame only passes a request on: the kernel, the loader, a C or C++ library. */
bool frame_is_plumbing(const struct frame *frame);

/* The index of the innermost frame that is not plumbing, else of the innermost in user space; the
 * depth if there is neither. */
uint32_t backtrace_origin(const struct backtrace *backtrace);

/* The site's origin, or its category if it has no stack. */
char *site_describe(const struct site *site);

/* What the site's counts count: "block", "mapping" or "page". */
const char *site_noun(const struct site *site);

/* Whether the process ended by calling exec, rather than by exiting. */
bool process_called_exec(const struct snapshot *snapshot, const struct process_snapshot *process);

/* These two return constants. */
const char *frame_kind_name(enum frame_kind kind);
const char *verdict_name(enum verdict verdict);
