/* The sampler's USDT probes. Each is an empty function, with a note that tells tracers of it. */
#pragma once

#include "arguments.h"

#include <stdint.h>

#define USDT(function, provider, name, arguments)                        \
    __asm__(".pushsection .text\n"                                       \
            ".balign 16\n"                                               \
            ".globl " function "\n"                                      \
            ".hidden " function "\n"                                     \
            ".type " function ", %function\n" function ":\n"             \
            ".cfi_startproc\n"                                           \
            "nop\n"                                                      \
            "ret\n"                                                      \
            ".cfi_endproc\n"                                             \
            ".size " function ", . - " function "\n"                     \
            ".popsection\n"                                              \
            ".pushsection .note.stapsdt, \"\", %note\n"                  \
            ".balign 4\n"                                                \
            ".4byte 8, 2f - 1f, 3\n"                                     \
            ".asciz \"stapsdt\"\n"                                       \
            "1: .8byte " function ", usdt_base, 0\n"                     \
            ".asciz \"" provider "\", \"" name "\", \"" arguments "\"\n" \
            "2: .balign 4\n"                                             \
            ".popsection")

/* As OpenTelemetry's profiler proposes them. */
USDT("probe_alloc", "otel_memory", "alloc", THREE_ARGUMENTS);
USDT("probe_free", "otel_memory", "free", FIRST_ARGUMENT);
/* A realloc's block counts as freed before the call, since another thread may get its address at
 * once. One of the last two then tells us whether that was true. */
USDT("probe_resize", "otel_memory", "free", FIRST_ARGUMENT);
USDT("probe_resized", "nmt_bpf", "resized", FIRST_ARGUMENT);
USDT("probe_not_resized", "nmt_bpf", "not_resized", FIRST_ARGUMENT);

#pragma GCC visibility push(hidden)
void probe_alloc(uint64_t block, uint64_t size, uint64_t weighted_bytes);
void probe_free(uint64_t block);
void probe_resize(uint64_t block);
void probe_resized(uint64_t block);
void probe_not_resized(uint64_t block);
#pragma GCC visibility pop
