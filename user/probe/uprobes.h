/* The uprobes in one file, for one process. No other process takes a trap from them, except a
 * forked child until uprobes_sweep(). */
#pragma once

#include "allocators/allocators.h"
#include "probe/probes.h"

struct uprobe_scope {
    pid_t pid;
    pid_t anchor; /* a living thread; the probes may stop firing when it exits */
};

struct uprobes;

/* The points are struct probe_point. The file need not be mapped yet. */
struct uprobes *uprobes_attach(struct probes *probes, int file, const GArray *points,
                               struct uprobe_scope scope, GError **error);

/* Removing probes takes the kernel tens of milliseconds, so it goes on in the background.
 * probes_free() waits for it. */
void uprobes_detach(struct uprobes *uprobes);

/* Whether they go on firing after the anchor's exit. They never reach code mapped after it. */
bool uprobes_outlive_anchor(const struct uprobes *uprobes);

/* A forked child inherits the breakpoints. This takes them out of every process that has no use
 * for them, where the kernel would not do so at their first hit. */
void uprobes_sweep(struct uprobes *uprobes);
