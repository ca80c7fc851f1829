/* Stacks with names. Both types are immutable and reference counted, so snapshots share them.
 * Their strings are untrusted bytes: each format escapes them in its own way. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum frame_kind {
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_JIT, /* code in no file */
    FRAME_JAVA,
};

struct frame {
    enum frame_kind kind;
    const char *function;                      /* demangled; NULL if unknown */
    const char *module;                        /* its short name; NULL if there is none */
    const char *module_path, *build_id, *file; /* each may be NULL */
    uint64_t address;                          /* as in struct location */
    uint32_t line;                             /* 0 if unknown */
    bool inlined;                              /* into the next frame out */
};

/* Copies the fields and their strings. */
struct frame *frame_new(const struct frame *fields);
struct frame *frame_ref(struct frame *frame);
void frame_unref(struct frame *frame);

struct backtrace {
    bool complete;
    uint32_t depth;
    struct frame *frames[]; /* innermost first */
};

/* Takes a reference of its own to each frame. */
struct backtrace *backtrace_new(struct frame *const *frames, uint32_t depth, bool complete);
struct backtrace *backtrace_ref(struct backtrace *backtrace);
void backtrace_unref(struct backtrace *backtrace);
