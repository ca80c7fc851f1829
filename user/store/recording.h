/* Reads a recording, which may be damaged or hostile, and may still be growing. */
#pragma once

#include "report/timeline.h"
#include "snapshot/snapshot.h"

struct recording;
typedef struct recording Recording;

/* Fails for a file that is foreign, newer, damaged, or without a snapshot. */
struct recording *recording_open(const char *path, GError **error);
void recording_close(struct recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_close)

/* What is known of a snapshot without loading it. */
struct moment {
    uint32_t id;
    double elapsed_seconds;
    int64_t unix_time_ms;
    uint64_t tracer_rss_bytes;
    uint64_t rss_bytes; /* of its processes that had not exited */
};

/* struct moment, oldest first; never empty. */
const GArray *recording_moments(const struct recording *recording);

/* `when` is "first", "last", "peak", or a time since the start, which gives the nearest. */
const struct moment *recording_find(const struct recording *recording, const char *when,
                                    GError **error);

struct snapshot *recording_load(struct recording *recording, const struct moment *moment,
                                GError **error);

/* Adds the categories of the snapshots before `moment`. */
bool recording_fill_timeline(struct recording *recording, const struct moment *moment,
                             struct timeline *timeline, GError **error);
