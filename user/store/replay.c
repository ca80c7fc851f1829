#include "store/replay.h"

#include "base/error.h"
#include "base/units.h"
#include "report/outputs.h"
#include "store/recording.h"

#include <errno.h>

static bool list_moments(const struct recording *recording, GError **error)
{
    const GArray *moments = recording_moments(recording);
    const struct moment *peak = recording_find(recording, "peak", NULL);
    printf("%12s  %-19s  %9s\n", "Elapsed", "Time", "Resident");
    for (guint i = 0; i < moments->len; i++) {
        const struct moment *moment = &g_array_index(moments, struct moment, i);
        g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(moment->unix_time_ms / 1000);
        g_autofree char *clock = time ? g_date_time_format(time, "%F %T") : g_strdup("");
        printf("%11.3fs  %-19s  %9s%s\n", moment->elapsed_seconds, clock,
               moment->rss_bytes ? units_size(moment->rss_bytes, 0).text : "exited",
               moment == peak ? "  peak" : "");
    }
    return fflush(stdout) == 0 || fail(error, "cannot write the list: %s", g_strerror(errno));
}

static struct snapshot *load_baseline(const struct replay_request *request, struct recording *own,
                                      GError **error)
{
    g_autoptr(Recording) other = NULL;
    if (request->base_path && !(other = recording_open(request->base_path, error)))
        return NULL;
    struct recording *recording = other ? other : own;
    const struct moment *moment =
        recording_find(recording, request->since ? request->since : "last", error);
    return moment ? recording_load(recording, moment, error) : NULL;
}

static bool check_threads(const struct snapshot *snapshot, const char *path, GError **error)
{
    guint sites = 0;
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        for (guint j = 0; j < process->sites->len; j++, sites++)
            if (g_array_index(process->sites, struct site, j).thread_name)
                return true;
    }
    return sites == 0 ||
           fail_usage(error, "%s is not split by thread; record it again with --threads", path);
}

static bool write_report(struct recording *recording, const struct moment *moment,
                         struct snapshot *snapshot, const struct report_options *options,
                         GError **error)
{
    struct outputs *outputs = outputs_open(options, stdout, error);
    if (!outputs)
        return false;
    struct timeline *timeline = outputs_timeline(outputs);
    bool done = (!timeline || recording_fill_timeline(recording, moment, timeline, error)) &&
                outputs_write(outputs, snapshot, error);
    outputs_close(outputs);
    return done;
}

bool replay(const struct replay_request *request, const struct report_options *options,
            GError **error)
{
    g_autoptr(Recording) recording = recording_open(request->path, error);
    if (!recording)
        return false;
    if (request->list)
        return list_moments(recording, error);

    const struct moment *moment =
        recording_find(recording, request->at ? request->at : "last", error);
    g_autoptr(Snapshot) snapshot = moment ? recording_load(recording, moment, error) : NULL;
    if (!snapshot || (options->threads && !check_threads(snapshot, request->path, error)))
        return false;
    g_autoptr(Snapshot) baseline = NULL;
    if ((request->since || request->base_path) &&
        !(baseline = load_baseline(request, recording, error)))
        return false;

    struct report_options replayed = *options;
    replayed.replaying = true;
    replayed.baseline = baseline;
    replayed.pair_by_name = request->base_path != NULL;
    return write_report(recording, moment, snapshot, &replayed, error);
}
