/* A target that is a set of processes, which come and go: a cgroup, a container, a pid namespace
 * or the host. nmt-bpf and its workers are never members. For one thread's use. */
#pragma once

#include "target/sighting.h"

enum scope_kind {
    SCOPE_NONE,
    SCOPE_CGROUP,
    SCOPE_CONTAINER,
    SCOPE_SIDECAR,
    SCOPE_HOST,
};

struct scope_request {
    enum scope_kind kind;
    char *name;       /* the cgroup's path, or the start of the container's id */
    GPtrArray *comms; /* patterns with * and ?; if there are any, a member's name fits one */
    GArray *uids;     /* uid_t; likewise */
};

struct member {
    pid_t pid;
    struct sighting sighting;
    struct identity identity;
    uint64_t age_ms;
    bool absent; /* the last scan missed it; if the next does too, it has left */
    void *data;  /* the caller's */
};

struct scope;

/* Borrows the request. A member with data is passed to on_leave before it is freed. */
struct scope *scope_open(const struct scope_request *request,
                         void (*on_leave)(struct member *member, void *context), void *context,
                         GError **error);
void scope_free(struct scope *scope);

/* Brings the members up to date. Returns how many processes and groups that had to read. */
unsigned scope_scan(struct scope *scope);
/* Each is a struct member, borrowed until the next scan; by pid. */
const GPtrArray *scope_members(const struct scope *scope);

/* "cgroup /system.slice/cron.service", "this pid namespace" */
const char *scope_title(const struct scope *scope);
/* Of a cgroup or a container; else NULL. */
const char *scope_directory(const struct scope *scope);
/* Its directory was not there at the last scan. */
bool scope_is_gone(const struct scope *scope);
