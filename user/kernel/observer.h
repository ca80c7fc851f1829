/* Makes the snapshots of the kernel, from its books and its own account of its caches. They have
 * the form of a process's. For one thread's use. */
#pragma once

#include "kernel/books.h"
#include "snapshot/observer.h"

struct kernel_observer_options {
    struct kernel_books *books;
    const struct kernel_state *state;
    struct observer_options observer;
    bool whole_machine;   /* the categories are the kernel's own totals, not just what was traced */
    bool sees_bulk_frees; /* else many more frees go unseen */
    const char *proc;     /* where procfs is */
};

struct kernel_observer;

/* Takes the first reading, so it must come before the hooks. What the options point to must outlive
 * the observer. */
struct kernel_observer *kernel_observer_new(const struct kernel_observer_options *options,
                                            uint64_t now_ms);
void kernel_observer_free(struct kernel_observer *observer);

/* Returns a new snapshot, complete with verdicts and a conclusion. */
struct process_snapshot *kernel_observer_take(struct kernel_observer *observer,
                                              struct symbolizer *symbolizer, uint64_t now_ms);
