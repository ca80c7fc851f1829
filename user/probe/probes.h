/* The BPF programs: loading them, and choosing the processes that they report on. Any thread may
 * call anything between probes_load() and probes_free(). */
#pragma once

#include "base/error.h"
#include "kernel_events.h"

#include <stdint.h>
#include <sys/types.h>

struct probe_options {
    uint64_t min_size, max_size;
    uint64_t ring_size;
    bool split_threads;
    uint64_t sample_bytes;
    bool kernel; /* load the programs for probes_hook_kernel() */
};

/* What the kernel turned out to allow. */
struct kernel_features {
    bool function_hooks;    /* else mapping calls are caught by tracepoints on every system call */
    bool multi_links;       /* else each uprobe has a perf event of its own */
    bool fault_tracepoints; /* else page faults are caught by a perf event on each CPU */
    /* These two are tried only for probe_options.kernel. */
    bool allocation_tracepoints, bulk_free_hook;
};

struct probes;

/* Loads the programs and hooks the kernel. No process is followed yet. */
struct probes *probes_load(const struct probe_options *options, GError **error);
void probes_free(struct probes *probes);

struct kernel_features probes_features(const struct probes *probes);

/* The memory that the programs share with us. They change it at any time. */
struct shared_state *probes_shared(const struct probes *probes);

/* Returns a cleared slot for the pid, or -1 if all are taken. Its events start with
 * probes_follow(), which leaves time to fill in its struct process_state. */
int probes_take_slot(struct probes *probes, pid_t pid);
bool probes_follow(struct probes *probes, int slot, GError **error);
/* Stops following the slot's process, and frees the slot. */
void probes_release_slot(struct probes *probes, int slot);

/* The page-fault hooks cost every process on the host a little, so they are in only on demand. */
bool probes_hook_faults(struct probes *probes, bool hooked, GError **error);
/* So do the tracepoints that stand in for function hooks. They are in to begin with. */
bool probes_hook_every_call(struct probes *probes, bool hooked, GError **error);

/* Hooks the kernel's allocators, which costs every process on the host. Unless whole_machine is
 * set, only what they allocate for followed processes is sent. */
bool probes_hook_kernel(struct probes *probes, bool whole_machine, GError **error);
void probes_unhook_kernel(struct probes *probes);
struct kernel_state *probes_kernel_state(const struct probes *probes);
