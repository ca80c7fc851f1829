/* Frames and sites in words. Every string that comes back is new, and safe to print. */
#pragma once

#include "snapshot/snapshot.h"

/* "compress (replies.c:31)", "deflateInit2_ (libz.so.1)", or "libz.so.1+0x3f20". */
char *frame_describe(const struct frame *frame);

/* The text may be NULL, and the prefixes end with one. */
bool has_any_prefix(const char *text, const char *const *prefixes);

/* How many of the innermost frames are the kernel's. */
uint32_t backtrace_kernel_depth(const struct backtrace *backtrace);

/* Whether the frame only passes a request on: the kernel, the loader, a C or C++ library. */
bool frame_is_plumbing(const struct frame *frame);

bool frame_same_function(const struct frame *a, const struct frame *b);
bool frame_same_place(const struct frame *a, const struct frame *b);

/* The index of the innermost frame that is neither plumbing nor a wrapper around malloc, else of
 * the innermost in user space; the depth if there is neither. */
uint32_t backtrace_origin(const struct backtrace *backtrace);

/* Where the program's own frames end, and the C library's start-up code begins. */
uint32_t backtrace_own_depth(const struct backtrace *backtrace);

/* A library without source lines is someone else's code, and what matters is the call into it. If
 * the origin is in one, this is the index of the function that was called; else the depth. */
uint32_t backtrace_library_call(const struct backtrace *backtrace);

/* If site_describe() gives no line of the user's own code, the nearest caller that does; or NULL.
 */
const struct frame *backtrace_known_caller(const struct backtrace *backtrace);

/* The site's library call or its origin, or its category if it has no stack. */
char *site_describe(const struct site *site);

/* What the site's counts count: "block", "mapping" or "page". */
const char *site_noun(const struct site *site);

/* Whether the process ended by calling exec, rather than by exiting. */
bool process_called_exec(const struct snapshot *snapshot, const struct process_snapshot *process);

/* These two return constants. */
const char *frame_kind_name(enum frame_kind kind);
const char *verdict_name(enum verdict verdict);
