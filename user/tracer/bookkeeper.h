/* Books the events of one image in its ledger. For the booking thread's use. */
#pragma once

#include "tracer/code_tracker.h"

#define LEDGER_BATCH 256

struct bookkeeper {
    struct image *image;
    struct code_tracker code;
    bool split_threads;
    uint32_t sample_bytes; /* of every malloc site */
    /* From the probes' ids to site numbers plus 1. A walk may straddle the start of a space, so the
     * ids of the space before are kept too. */
    GHashTable *sites, *earlier_sites;
    GHashTable *system_call_frames;
    struct ledger_event waiting[LEDGER_BATCH];
    size_t waiting_count;
    uint64_t now_ms;
};

/* Takes over the reference to the image. */
struct bookkeeper *bookkeeper_new(struct image *image, struct registry *registry,
                                  struct shared_state *shared, int slot, bool split_threads);
void bookkeeper_free(struct bookkeeper *keeper);

/* Takes any event up to EVENT_CODE_GONE. It may wait in a batch until bookkeeper_flush(). */
void bookkeeper_enter(struct bookkeeper *keeper, const struct event_header *event);
void bookkeeper_enter_loss(struct bookkeeper *keeper);
void bookkeeper_flush(struct bookkeeper *keeper);
