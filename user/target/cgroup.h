/* A memory cgroup, in v1 or v2: its limit and its account. For one thread's use. */
#pragma once

#include "target/target.h"

struct cgroup_memory {
    /* Of the group with the least room left, among the process's own and those above it. The
     * charge leaves out cached files, which the kernel drops before it kills. 0 without a limit. */
    uint64_t limit, charged;
};

/* What the kernel has charged to one group and those below it. */
struct cgroup_account {
    uint64_t total, anonymous, page_cache, shared, kernel;
    uint64_t limit; /* its own, or 0 */
    uint64_t oom_kills;
    struct cgroup_memory tightest;
};

struct cgroup;

struct cgroup *cgroup_new(void);
void cgroup_free(struct cgroup *cgroup);

/* Finds the group that the process is in now. Once it has exited, the last one stays. */
void cgroup_follow(struct cgroup *cgroup, struct target *target);
/* The same, from the text of its /proc/PID/cgroup and of our own mountinfo. */
bool cgroup_locate(struct cgroup *cgroup, const char *membership, const char *mounts);
/* The group whose files are in the directory. */
void cgroup_locate_at(struct cgroup *cgroup, const char *directory);

/* As /proc/PID/cgroup shows it, and the id of the container that it belongs to; or NULL. */
const char *cgroup_path(const struct cgroup *cgroup);
const char *cgroup_container(const struct cgroup *cgroup);
/* The same as new strings, from the text of /proc/PID/cgroup. */
char *cgroup_path_of(const char *membership);
char *cgroup_container_of(const char *membership);
/* Whether the inner group is the outer one, or lies below it. */
bool cgroup_path_holds(const char *outer, const char *inner);

/* All zeros if no group was found. */
struct cgroup_memory cgroup_read(const struct cgroup *cgroup);
/* False if the group keeps none. */
bool cgroup_read_account(const struct cgroup *cgroup, struct cgroup_account *account);

/* Where the trees that may have the memory controller are mounted. A new vector. */
char **cgroup_trees(void);
