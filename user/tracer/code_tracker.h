/* Keeps an image's modules, allocators and runtimes, and its unwinder's map of code, in step with
 * the stream of events. For the booking thread's use. */
#pragma once

#include "tracer/image.h"

struct code_tracker {
    struct image *image;
    struct registry *registry;
    const struct process_state *state;
    struct unwinder *unwinder;
    uint8_t allocator_index[UINT8_MAX + 1]; /* from registry_allocator_id() to the image's list */
    bool needs_probes; /* a part that wants probes has come; the caller resets it */
    int64_t next_search_us;
};

void code_tracker_init(struct code_tracker *tracker, struct image *image, struct registry *registry,
                       struct shared_state *shared, int slot);
void code_tracker_clear(struct code_tracker *tracker);

void code_tracker_add(struct code_tracker *tracker, const struct code_event *event);
void code_tracker_remove(struct code_tracker *tracker, uint64_t start, uint64_t end,
                         uint32_t space);
/* Passes an EVENT_RUNTIME on. */
void code_tracker_notice(const struct code_tracker *tracker, uint64_t address);
void code_tracker_inherit(struct code_tracker *tracker, const struct code_tracker *parent);
/* Reads it all from /proc: at the attach, and after events were lost. */
void code_tracker_reload(struct code_tracker *tracker);
