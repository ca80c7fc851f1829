/* Where to catch the start of a call. A probe on an instruction that the kernel emulates costs a
 * fraction of one that it single-steps, so we look a little way into the function for one:
 *
 *     malloc:  mov  %rdi,%rsi
 *              mov  %fs:(%rax),%rdi
 *              cmp  $0x400,%rsi
 *              ja   slow               <- probe here, and read the size from rsi
 */
#pragma once

#include "allocators/catalog.h"
#include "allocators/code.h"

/* An entry point as one module defines it. */
struct function {
    struct entry_point meaning;
    struct code_range range;
};

/* Sets all of the point but its file offset, heap and return probe; false if there is no safe
 * place. Jumps to the addresses in entries are taken for calls of other functions. */
bool entrance_find(struct code *code, const struct function *function, GHashTable *entries,
                   struct probe_point *point);

/* Whether it only jumps to another of the entries (address to struct function), which then sees the
 * same call. */
bool entrance_is_stub(struct code *code, const struct function *function, GHashTable *entries);

/* Whether it can't return without calling another entry point, here or in another module, as is so
 * for the C++ library's own new and delete. */
bool entrance_is_wrapper(struct code *code, const struct function *function, GHashTable *entries);
