/* One traced process, as the event loop sees it: its current image, its level and its probes. */
#pragma once

#include "tracer/attachment.h"
#include "tracer/booking.h"
#include "tracer/injecting.h"
#include "tracer/overhead.h"
#include "tracer/portrait.h"
#include "tracer/triggers.h"

struct roster;

struct process {
    struct roster *roster;
    struct booking *booking;
    int slot;
    struct process_state *state;
    uint32_t arrival;
    struct image *image;
    enum level level;
    struct attachment *attachment;
    struct injecting *injecting; /* NULL without --inject */
    bool started;                /* its level is in force */
    bool launched;               /* it is the command that we ran */
    bool is_child;               /* it was followed from a fork */
    bool is_member;              /* it was found in a scope */
    bool borrows_memory;         /* from its parent, until it calls exec */
    bool ended;
    bool dismissed;        /* it runs on, and is about to be forgotten */
    bool has_missed_calls; /* it has had uprobes, and is without them now */
    bool has_forked;       /* since the last sweep */
    struct event *exit_watch;
    struct trigger_state triggers;
    struct meter meter; /* since its uprobes last came or went */
};

/* Puts the level's probes in place. */
bool process_set_level(struct process *process, enum level level, GError **error);
/* Stops its events and takes its probes out. */
void process_stop(struct process *process);

/* Acts on a NOTICE_EXEC, NOTICE_CODE or NOTICE_ANCHOR_EXIT. */
void process_follow(struct process *process, const struct notice *notice);
/* Call it while the process is held, with its program known. */
void process_prepare_to_run(struct process *process);
/* Notices probes that have stopped firing. */
void process_verify(struct process *process);

/* Fails if the process has no allocator, and no dynamic linker to bring one. */
bool process_check_allocator(const struct process *process, GError **error);

struct meter_mark process_read_meter(const struct process *process);
struct subject process_as_subject(const struct process *process);
