/* What the parts of the glibc runtime share. The layouts are those of 64-bit targets.
 *
 * A chunk is the size of the chunk before it, if that is free; its own size, with three flags; and
 * then the block. The process runs on while we read, so every word is checked before it is used. */
#pragma once

#include "runtime/runtime.h"

enum {
    CHUNK_SIZE_FIELD = 8,
    CHUNK_HEADER = 16,
    CHUNK_ALIGNMENT = 16,
    CHUNK_MIN_SIZE = 32,

    PREVIOUS_IN_USE = 1,
    IS_MMAPPED = 2,
    NON_MAIN_ARENA = 4,
    CHUNK_FLAGS = 7,
};

/* A run of chunks: the main arena's memory, or one 64 MB heap of another arena. */
struct segment {
    uint64_t start, limit; /* as labelled */
    uint64_t first, end;   /* of its chunks */
    uint64_t accessible_end;
    uint32_t arena; /* 0 is the main one */
    bool has_top;   /* its last chunk is the arena's unused end */
    uint64_t *fast; /* a bit for each 16 bytes, set where a chunk is in a fast bin; or NULL */
};

struct glibc {
    struct runtime runtime;
    uint64_t data_start, data_end; /* the initialised data, which holds the main arena */

    GArray *scattered; /* struct segment: the main arena's runs so far, if brk has failed */

    /* From the last survey. */
    GArray *segments;       /* struct segment, in address order */
    GHashTable *cache_keys; /* the marks that chunks in a thread's cache carry */
    uint64_t mapped_bytes;  /* in chunks with mappings of their own; UINT64_MAX if not known */
    bool fast_bins_cut;     /* they were too long to follow to their ends */
    uint64_t unjoined_count, unjoined_bytes;
};

/* Each labels its part of the process, in this order. */
void glibc_survey_arenas(struct glibc *glibc, struct survey *survey);
void glibc_survey_mapped_chunks(struct glibc *glibc, struct survey *survey);
void glibc_survey_threads(struct glibc *glibc, struct survey *survey);

/* Adds the main arena's runs to the segments, which must be sorted. The hints are chunks that may
 * start one without being at the start of a page. */
void glibc_find_scattered(struct glibc *glibc, struct survey *survey, const GArray *hints,
                          uint64_t top, uint64_t system_bytes);
bool glibc_starts_run(struct glibc *glibc, uint64_t address);

void glibc_sort_segments(GArray *segments);
/* The segment whose label covers the address, or NULL. */
struct segment *glibc_segment(GArray *segments, uint64_t address);
/* Whether every page of the range is mapped, and anonymous. */
bool glibc_is_anonymous(const GArray *mappings, uint64_t start, uint64_t end);

/* Marks the chunks on the lists whose first chunks are given, smallest size first. */
void glibc_mark_fast_bins(struct glibc *glibc, struct residency *residency, const GArray *heads);
#define FAST_BINS 10

/* Whether the chunk is a thread's cache. If that holds any chunk, its mark is learned. */
bool glibc_learn_cache(struct glibc *glibc, struct residency *residency, uint64_t chunk);
bool glibc_is_cache_size(uint64_t size);

/* Where the main arena's chunks from first on end, in a fence or with its top; 0 if they do neither
 * before the limit. */
uint64_t glibc_follow_chunks(struct residency *residency, uint64_t first, uint64_t limit,
                             uint64_t top);
void glibc_walk(struct glibc *glibc, struct residency *residency, const struct segment *segment,
                extent_visitor *visit, void *context);
