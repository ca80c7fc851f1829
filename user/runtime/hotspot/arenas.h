/* HotSpot's arenas take their chunks from malloc under one tag, Arena Chunk, and NMT charges each
 * chunk to its arena's owner. Probes tell us where the arenas are, and we read them. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "runtime/survey.h"

struct chunk {
    uint64_t address, length;
    struct weight weight;
    uint8_t tag; /* its owner's */
    bool first;  /* in its arena */
};

struct arenas;

struct arenas *arenas_new(void);
void arenas_free(struct arenas *arenas);

/* An arena is being made or is growing. This alone may be called from any thread. */
void arenas_notice(struct arenas *arenas, uint64_t address);

/* Reads the chunks of every arena that still exists. */
void arenas_read(struct arenas *arenas, const struct vm *vm, struct survey *survey);

/* From the last reading; NULL if no arena had a chunk at the address. */
const struct chunk *arenas_find_chunk(const struct arenas *arenas, uint64_t address);
