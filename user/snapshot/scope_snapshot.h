/* What a snapshot knows of a target that is a set of processes: every one of them, traced or not,
 * and the kernel's account of their cgroups. Its strings are untrusted bytes. */
#pragma once

#include "snapshot/snapshot.h"
#include "target/cgroup.h"

struct watched_process {
    pid_t pid, inner_pid;
    const char *name;
    const char *cgroup, *container; /* each may be NULL */
    int64_t first_seen_ms;          /* Unix time */
    uint64_t rss_bytes;
    int64_t rss_change;
    enum verdict verdict; /* on its RSS */
    double growth_bytes_per_second;
    bool traced;
    enum level level;    /* if it is traced */
    const char *refusal; /* why it could not be traced, or NULL */
};

struct cgroup_snapshot {
    const char *path;
    const char *container; /* or NULL */
    struct cgroup_account account;
    uint64_t processes, rss_bytes; /* of the watched processes in it */
};

struct scope_snapshot {
    const char *title;     /* "container 3f2a9c41d0be" */
    const char *directory; /* of its cgroup, if it is one; else NULL */
    bool gone;             /* its cgroup has been removed */
    bool hunting;          /* only the suspects are traced */
    GArray *watched;       /* struct watched_process: those that grow, fastest first; then by RSS */
    GArray *cgroups;       /* struct cgroup_snapshot */
    GStringChunk *strings;
};

/* Reference counted. */
struct scope_snapshot *scope_snapshot_new(void);
struct scope_snapshot *scope_snapshot_ref(struct scope_snapshot *scope);
void scope_snapshot_unref(struct scope_snapshot *scope);
/* The scope's own copy of a string; equal strings are one pointer. NULL stays NULL. */
const char *scope_snapshot_string(struct scope_snapshot *scope, const char *text);

/* Adds the account of the scope's directory. False if there is none. */
bool scope_snapshot_add_own_cgroup(struct scope_snapshot *scope);
/* Adds the group's account, unless it is there already or the group keeps none. */
void scope_snapshot_add_cgroup(struct scope_snapshot *scope, const struct cgroup *cgroup);
/* Takes the figures of the traced processes from their own snapshots, so that the two agree. */
void scope_snapshot_merge(struct scope_snapshot *scope, const GPtrArray *processes);
/* Puts the watched processes in order. */
void scope_snapshot_rank(struct scope_snapshot *scope);

/* A container's short id, or else the last part of a cgroup's path, as a new string. */
char *cgroup_label(const char *container, const char *cgroup);
/* The level at which it is traced, "refused", or "". */
const char *watched_state(const struct watched_process *row);
