/* The memory limit that a process lives under, in cgroup v1 or v2. For one thread's use. */
#pragma once

#include "target/target.h"

struct cgroup_memory {
    /* Of the group with the least room left, among the process's own and those above it. The
     * charge leaves out cached files, which the kernel drops before it kills. 0 without a limit. */
    uint64_t limit, charged;
};

struct cgroup;

struct cgroup *cgroup_new(void);
void cgroup_free(struct cgroup *cgroup);

/* Finds the group that the process is in now. Once it has exited, the last one stays. */
void cgroup_follow(struct cgroup *cgroup, struct target *target);
/* The same, from the text of its /proc/PID/cgroup and of our own mountinfo. */
void cgroup_locate(struct cgroup *cgroup, const char *membership, const char *mounts);

/* All zeros if no group was found. */
struct cgroup_memory cgroup_read(const struct cgroup *cgroup);
