/* Tries our probes on a child of our own, before any target meets them. */
#pragma once

#include "probe/probes.h"

struct trial {
    double trap_ns[TRAP_KINDS]; /* what a hit costs a process, before the probe's own work */
    /* Linux 6.11 and early 6.12 return from a probed call through a system call, which a strict
     * seccomp filter answers by killing the process. */
    bool returns_pass_seccomp;
};

/* It tells the probes the costs too. */
bool trial_run(struct probes *probes, struct trial *trial, GError **error);
