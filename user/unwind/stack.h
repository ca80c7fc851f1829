/* A stack before it has names. It is interned: within a process, equal stacks are one pointer,
 * which stays valid and unchanged for as long as the process's ledger. */
#pragma once

#include "snapshot/frame.h"
#include "target/module.h"

struct location {
    enum frame_kind kind;
    bool tail_call;        /* its frame was gone from the stack, and is known from the code */
    bool signal_return;    /* a handler lies inside it, and what the signal interrupted outside */
    struct module *module; /* NULL in the kernel, in JIT code, and in a file that we cannot open */
    /* Inside the instruction: a return address has had 1 taken off. It is an address in the module
     * if there is one, else in the process or the kernel. */
    uint64_t address;
    struct frame *named; /* set if a runtime had to name it on the spot */
};

struct stack {
    bool complete; /* it reaches the thread's outermost frame */
    uint32_t depth;
    const struct location *locations[]; /* innermost first; stacks share them */
};
