/* The processes that are being traced, from their arrival to their exit. For the event loop's use.
 */
#pragma once

#include "analysis/leak_check.h"
#include "tracer/process.h"
#include "tracer/reporter.h"

struct roster_options {
    struct probes *probes;
    struct reporter *reporter;
    const struct injector *injector; /* or NULL */
    struct leak_tally *leaks;        /* or NULL; it is given each process that exits */
    struct booking_options booking;  /* the roster fills in notify and context */
    enum level level;
    bool follow_children;
    /* Called after each exit. */
    void (*on_exit)(bool was_launched, void *context);
    void *context;
};

struct roster *roster_new(const struct roster_options *options, GError **error);
/* Takes every probe out and continues every held process. Snapshots can still be ordered. */
void roster_stop(struct roster *roster);
bool roster_has_stopped(const struct roster *roster);
void roster_free(struct roster *roster);

/* Follows a running process's mappings. Its allocators wait for roster_start(). */
bool roster_add(struct roster *roster, struct target *target, GError **error);
/* Follows a process that is about to exec the command. */
bool roster_add_launched(struct roster *roster, struct target *target, GError **error);
bool roster_start(struct roster *roster, GError **error);

/* Starts to trace a member of a scope. What cannot be probed in it becomes a note. */
bool roster_enlist(struct roster *roster, struct target *target, enum level level, GError **error);
/* Takes a running process's probes out, and drops it from the reports. */
void roster_dismiss(struct roster *roster, pid_t pid);

/* The level for those to come. */
enum level roster_level(const struct roster *roster);
/* For one process; or with pid 0, for all and for those to come. */
bool roster_set_level(struct roster *roster, pid_t pid, enum level level, GError **error);

/* Each is a struct process, borrowed until the loop next runs. */
const GPtrArray *roster_processes(const struct roster *roster);
/* The running one with that pid, or NULL. */
struct process *roster_find(const struct roster *roster, pid_t pid);

/* Orders a snapshot of every process, with all that they have done so far. */
void roster_order(struct roster *roster, struct order order);
