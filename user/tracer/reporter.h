/* The thread that makes snapshots and writes reports, so that names, disks and terminals never
 * hold up the probes. The functions are for the event loop's use. */
#pragma once

#include "kernel/observer.h"
#include "report/outputs.h"
#include "tracer/errand.h"
#include "tracer/portrait.h"

enum purpose {
    PURPOSE_READING, /* for the histories only */
    PURPOSE_RETIRE,  /* the subjects have exited: keep their snapshots for later reports */
    PURPOSE_ANSWER,  /* of every process, for the callback */
    PURPOSE_REPORT,  /* the same, and for the outputs */
};

struct order {
    enum purpose purpose;
    bool fresh; /* see struct observation */
    /* Runs on the loop, if not NULL. The error is that of writing. */
    void (*done)(struct snapshot *snapshot, const GError *error, void *context);
    void *context;
};

struct reporter;

struct reporter *reporter_start(struct event_base *loop, struct outputs *outputs,
                                const struct observer_options *options, uint64_t max_retired_sites);
/* Carries out the orders that are waiting. */
void reporter_stop(struct reporter *reporter);

/* Takes over the subjects: an array of struct subject that releases their images. If they
 * are all that is traced, the kernel joins them. */
void reporter_order(struct reporter *reporter, struct order order, GArray *subjects, bool are_all);
unsigned reporter_backlog(const struct reporter *reporter);

/* From now on, each snapshot of every process takes over a description from this function, which
 * runs on the loop. */
typedef struct scope_snapshot *scope_describer(void *context);
void reporter_set_scope(struct reporter *reporter, scope_describer *describe, void *context);

/* Takes the observer over. Call it before the first order. */
void reporter_set_kernel(struct reporter *reporter, struct kernel_observer *kernel);

/* Elapsed time counts from now on. */
void reporter_start_clock(struct reporter *reporter);
