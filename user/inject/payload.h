/* The sampler's file, which is embedded in ours, and the places in it. */
#pragma once

#include "allocators/allocators.h"
#include "sampler/state.h"

struct payload {
    const char *bytes;
    size_t size;
    /* Its code starts at 0, so these are offsets from where the file is mapped. */
    uint64_t state, hooks[HOOK_COUNT];
    GArray *points; /* struct probe_point */
};

extern const char *const hook_names[HOOK_COUNT];

struct payload *payload_new(GError **error);
void payload_free(struct payload *payload);

/* Whether the file is this sampler, to the byte. */
bool payload_is_in(const struct payload *payload, int file);
