/* A glance at any process through /proc, which neither stops it nor keeps anything open. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PROCESS_NAME_SIZE 16

/* What is cheap enough to read again and again. */
struct sighting {
    char name[PROCESS_NAME_SIZE];
    uint64_t start_ms; /* since the boot; with the pid, it tells processes apart */
    uint64_t rss_bytes;
};

/* What seldom changes. */
struct identity {
    pid_t inner_pid;
    uid_t uid;       /* effective */
    bool is_nmt_bpf; /* it runs our own program file */
    char *cgroup;    /* the path of its memory cgroup, or NULL */
    char *container; /* its id, or NULL */
};

/* False for a kernel thread, a zombie, or a process that is gone. */
bool sighting_take(pid_t pid, struct sighting *sighting);
/* Replaces what the identity held. False, and no change, if the process is gone. */
bool identity_read(pid_t pid, struct identity *identity);
void identity_clear(struct identity *identity);

/* Appends the pid_t of every process in our pid namespace. */
void sighting_list_all(GArray *pids);
