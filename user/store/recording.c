#include "store/recording.h"

#include "base/error.h"
#include "base/units.h"
#include "store/load.h"

#include <math.h>

struct recording {
    char *path;
    struct reader *reader;
    GArray *moments;
};

static bool add_moment(const struct stored_row *stored, void *context, GError **error)
{
    struct recording *recording = context;
    const struct snapshot *snapshot = &stored->row.snapshot;
    if (stored->since != recording->moments->len + 1 || snapshot->elapsed_seconds < 0)
        return reader_damaged(recording->reader, error, "its snapshots are out of order");
    struct moment moment = {(uint32_t)stored->since, snapshot->elapsed_seconds,
                            snapshot->unix_time_ms, snapshot->tracer_rss_bytes,
                            stored->row.running_rss};
    g_array_append_val(recording->moments, moment);
    return true;
}

struct recording *recording_open(const char *path, GError **error)
{
    g_autoptr(Recording) recording = g_new(struct recording, 1);
    recording->path = g_strdup(path);
    recording->moments = g_array_new(FALSE, FALSE, sizeof(struct moment));
    recording->reader = reader_open(path, error);
    if (!recording->reader || !reader_visit(recording->reader, TABLE_SNAPSHOTS, INT64_MIN,
                                            INT64_MAX, add_moment, recording, error))
        return NULL;
    if (recording->moments->len == 0) {
        fail(error, "%s holds no snapshot: its tracer has not made a first report", path);
        return NULL;
    }
    return g_steal_pointer(&recording);
}

void recording_close(struct recording *recording)
{
    g_clear_pointer(&recording->reader, reader_close);
    g_array_unref(recording->moments);
    g_free(recording->path);
    g_free(recording);
}

const GArray *recording_moments(const struct recording *recording)
{
    return recording->moments;
}

/* The last of equals, which has seen the most. */
static const struct moment *peak_of(const struct moment *first, const struct moment *last)
{
    const struct moment *peak = first;
    for (const struct moment *moment = first; moment <= last; moment++)
        if (moment->rss_bytes >= peak->rss_bytes)
            peak = moment;
    return peak;
}

static const struct moment *nearest_to(double seconds, const struct moment *first,
                                       const struct moment *last)
{
    const struct moment *nearest = first;
    for (const struct moment *moment = first; moment <= last; moment++)
        if (fabs(moment->elapsed_seconds - seconds) < fabs(nearest->elapsed_seconds - seconds))
            nearest = moment;
    return nearest;
}

const struct moment *recording_find(const struct recording *recording, const char *when,
                                    GError **error)
{
    const struct moment *first = &g_array_index(recording->moments, struct moment, 0);
    const struct moment *last = first + recording->moments->len - 1;
    if (g_ascii_strcasecmp(when, "first") == 0)
        return first;
    if (g_ascii_strcasecmp(when, "last") == 0)
        return last;
    if (g_ascii_strcasecmp(when, "peak") == 0)
        return peak_of(first, last);

    uint64_t ms;
    if (!units_parse_time(when, 1000, &ms, NULL)) {
        fail_usage(error, "'%s' is not a moment; write first, last, peak, or a time like 90s or 5m",
                   when);
        return NULL;
    }
    double interval = MAX(1, last->elapsed_seconds / recording->moments->len);
    if ((double)ms / 1000 > last->elapsed_seconds + interval) {
        fail_usage(error, "%s ends at %s, before %s; --list shows its snapshots", recording->path,
                   units_time(last->elapsed_seconds).text, when);
        return NULL;
    }
    return nearest_to((double)ms / 1000, first, last);
}

static struct snapshot *snapshot_at(const struct moment *moment)
{
    struct snapshot *snapshot = snapshot_new();
    snapshot->elapsed_seconds = moment->elapsed_seconds;
    snapshot->unix_time_ms = moment->unix_time_ms;
    snapshot->tracer_rss_bytes = moment->tracer_rss_bytes;
    return snapshot;
}

struct snapshot *recording_load(struct recording *recording, const struct moment *moment,
                                GError **error)
{
    struct snapshot *snapshot = snapshot_at(moment);
    if (!load_snapshot(recording->reader, moment->id, snapshot, error))
        g_clear_pointer(&snapshot, snapshot_unref);
    return snapshot;
}

bool recording_fill_timeline(struct recording *recording, const struct moment *moment,
                             struct timeline *timeline, GError **error)
{
    const struct moment *all = &g_array_index(recording->moments, struct moment, 0);
    guint earlier = (guint)(moment - all), count = MIN(earlier, TIMELINE_POINTS - 1);
    uint32_t ids[TIMELINE_POINTS];
    g_autoptr(GPtrArray) outlines = g_ptr_array_new_with_free_func((GDestroyNotify)snapshot_unref);
    for (uint64_t i = 0; i < count; i++) {
        const struct moment *peak =
            peak_of(all + i * earlier / count, all + (i + 1) * earlier / count - 1);
        ids[i] = peak->id;
        g_ptr_array_add(outlines, snapshot_at(peak));
    }
    if (!load_outlines(recording->reader, ids, (struct snapshot **)outlines->pdata, count, error))
        return false;
    for (guint i = 0; i < count; i++)
        timeline_add(timeline, outlines->pdata[i]);
    return true;
}
