/* The thread that takes the drained events in order, keeps each process's books, and tells the
 * event loop what has happened to the processes. Unwinding and opening files happen here, so the
 * backlog before it absorbs their delays while the ring is still drained.
 *
 * Each request below takes its place among the events, after all that have happened so far. */
#pragma once

#include "kernel/books.h"
#include "probe/probes.h"
#include "tracer/errand.h"
#include "tracer/image.h"

#include <stdio.h>

enum notice_kind {
    NOTICE_CHILD,       /* a followed process was born: image, parent_slot, shares_memory */
    NOTICE_FORK,        /* the process made a copy of its memory, breakpoints and all */
    NOTICE_EXEC,        /* image, by_other_thread */
    NOTICE_CODE,        /* it has mapped a module that needs probes */
    NOTICE_ANCHOR_EXIT, /* see struct process_state */
    NOTICE_HELD,        /* pid, exiting: it is stopped until it gets SIGCONT */
};

struct notice {
    enum notice_kind kind;
    int slot, parent_slot;
    pid_t pid;
    struct image *image; /* a reference for the receiver */
    bool by_other_thread, exiting, shares_memory;
};

struct booking_options {
    struct registry *registry;
    struct ledger_budget *budget;
    struct kernel_books *kernel; /* or NULL */
    size_t max_backlog;
    bool split_threads;
    uint32_t sample_bytes;
    FILE *event_log; /* gets a line for each event; or NULL */
    struct event_base *loop;
    void (*notify)(const struct notice *notice, void *context); /* runs on the loop */
    void *context;
};

struct booking;

struct booking *booking_start(struct probes *probes, const struct booking_options *options,
                              GError **error);
/* Books what has happened so far, and ends the threads. */
void booking_stop(struct booking *booking);

/* Opens books for a slot that the probes are about to follow. Returns a reference to its image. */
struct image *booking_open(struct booking *booking, int slot, struct target *target);
/* Reads the code that the slot's process has mapped. */
void booking_load_code(struct booking *booking, int slot);
/* The slot's allocator probes were out for a while, so frees may have gone unseen. */
void booking_enter_gap(struct booking *booking, int slot);
/* Closes the slot's books, and gives the slot back to the probes. */
void booking_close(struct booking *booking, int slot);
/* Runs the errand on the loop, after the notices of all that has happened so far. */
void booking_catch_up(struct booking *booking, errand *run, void *context);
