/* What each thread of a process is waiting for, and so whether it would notice being held. The
 * kernel resumes most system calls after a stop. The others are listed in signal(7). */
#pragma once

#include "inject/machine.h"
#include "target/target.h"

enum disturbance {
    DISTURBS_NOTHING,
    DISTURBS_WORK,     /* it is running, and would only be delayed */
    DISTURBS_TIMEOUT,  /* it is well into a timed wait, which would fail or start over */
    DISTURBS_TRANSFER, /* a write or a read might return with only a part done */
};

struct waiter {
    pid_t thread;
    enum disturbance disturbance;
    int seccomp;      /* its mode */
    uint64_t wakeups; /* how often it has gone to sleep */
    /* Of a running thread whose reads and writes are large, its time in the kernel plus 1. */
    uint64_t bulk_ticks;
};

struct waiter waits_look_at(struct target *target, pid_t thread);
/* A new array of struct waiter, the least disturbed first. It takes 50 ms if any wait is timed, or
 * a thread is busy with large transfers. */
GArray *waits_survey(struct target *target);

/* By the cgroup freezer. It could be held, but would make no call until it thawed. */
bool waits_is_frozen(struct target *target);

/* Whether a call that a stop has failed with EINTR did nothing, and may be made again. */
bool waits_may_repeat(long number);
