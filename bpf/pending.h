/* Each thread's calls into allocators that have not returned. A call may never return, through a
 * longjmp or an exception, so the stack pointer decides which of them are still real. */
#pragma once

#include "site.h"

static __always_inline struct pending_call *innermost_call(struct thread_state *thread)
{
    __u32 depth = thread->depth;
    if (!depth)
        return NULL;
    __u64 index = depth - 1;
    barrier_var(index);
    return &thread->calls[index % MAX_PENDING];
}

/* Forgets the calls whose frames lay below sp. */
static __always_inline void forget_calls_below(struct thread_state *thread, __u64 sp)
{
    for (int i = 0; i < MAX_PENDING; i++) {
        struct pending_call *call = innermost_call(thread);
        if (!call || call->sp >= sp)
            return;
        thread->depth--;
    }
}

/* Whether the code at sp runs for a return-probed call on the heap. A signal handler may have
 * jumped out of one that looks as if it were running, so deeper calls stand on their own once a
 * handler has run. They do in case of doubt too, and the outer call then allows for them. */
SUBPROGRAM bool is_inside_call(struct thread_state *thread, __u64 sp, __u8 heap)
{
    forget_calls_below(thread, sp);
    struct pending_call *call = innermost_call(thread);
    if (!call || !call->has_return_probe)
        return false;
    enum call_progress progress = arch_call_progress(call->sp, return_trampoline());
    if (progress == CALL_RUNNING)
        return call->heap == heap && (!call->interrupted || sp == call->sp);
    if (progress == CALL_ABANDONED)
        thread->depth--;
    return false;
}
