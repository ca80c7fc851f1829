/* Adds up what the probes cost a process. One hit in TIMED_HITS is timed as it runs, stack walk and
 * cache misses included, and stands for the others. The kernel's trap lies outside that time, so
 * its cost comes from a trial at start-up. */
#pragma once

#include "state.h"

/* A prime, so that it does not fall in step with a loop. */
#define TIMED_HITS 61
/* A hit that took longer was preempted. */
#define MAX_HIT_NS 50000

/* Returns 0 for a hit that is not timed. */
static __always_inline __u64 begin_hit(const struct caller *caller)
{
    struct thread_state *thread = caller->thread;
    /* A thread starts at a random place in the cycle, so that short-lived ones count too. */
    if (!thread->hits_to_timed)
        thread->hits_to_timed = bpf_get_prandom_u32() % TIMED_HITS + 1;
    if (--thread->hits_to_timed)
        return 0;
    thread->hits_to_timed = TIMED_HITS;
    return bpf_ktime_get_ns();
}

static __always_inline void end_hit(const struct caller *caller, __u64 began, enum trap trap)
{
    if (!began)
        return;
    __u64 work = bpf_ktime_get_ns() - began;
    __u64 cost = (work < MAX_HIT_NS ? work : MAX_HIT_NS) + shared.trap_ns[trap];
    __sync_fetch_and_add(&caller->process->cost_ns, cost * TIMED_HITS);
}
