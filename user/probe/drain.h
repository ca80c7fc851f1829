/* A thread that does nothing but copy the ring into batches, so that draining never waits for
 * unwinding, a report, a disk or a client. */
#pragma once

#include "probe/probes.h"

/* Events in the ring's order. Each is a 64-bit length and then its bytes, padded to 8. */
struct batch {
    uint64_t time_ms; /* monotonic; when they were drained */
    uint64_t losses;  /* all that came before this many losses is in this batch or an earlier one */
    size_t size, capacity;
    _Alignas(8) char bytes[];
};

struct drain;

/* deliver gets each batch, in order, and must not wait. While the batches that have not been given
 * back hold max_backlog bytes, events stay in the ring. */
struct drain *drain_start(struct probes *probes, size_t max_backlog,
                          void (*deliver)(struct batch *batch, void *context), void *context,
                          GError **error);
void drain_give_back(struct drain *drain, struct batch *batch);

/* Delivers what is in the ring now, whatever the backlog. Any thread may call it. */
void drain_now(struct drain *drain);

/* Ends the thread. Batches may still be given back until drain_free(). */
void drain_stop(struct drain *drain);
void drain_free(struct drain *drain);
