/* Tries our probes on a child of our own, before any target meets them. */
#pragma once

#include "probe/probes.h"

struct trial {
    double trap_ns; /* what one hit costs a process, before any stack is walked */
    /* Linux 6.11 and early 6.12 return from a probed call through a system call, which a strict
     * seccomp filter answers by killing the process. */
    bool returns_pass_seccomp;
};

bool trial_run(struct probes *probes, struct trial *trial, GError **error);
