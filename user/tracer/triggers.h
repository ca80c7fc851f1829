/* Reports that a process calls for by what it does: --dump-every and --dump-at-rss. */
#pragma once

#include "cli/config.h"
#include "tracer/image.h"

#define TRIGGER_POLL_MS 100

/* One process's. It starts zeroed. */
struct trigger_state {
    uint64_t serial;    /* of the image that the rest is about */
    uint64_t multiples; /* of dump_every, that it has allocated */
    bool above;         /* dump_at_rss has fired, and waits for RSS to fall again */
};

/* Whether a report is due. If so, it says why on standard error. */
bool triggers_poll(struct trigger_state *state, struct image *image, const struct config *config);
