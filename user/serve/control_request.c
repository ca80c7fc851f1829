#include "serve/control_request.h"

#include "base/error.h"
#include "base/units.h"
#include "report/hide_native.h"
#include "report/map.h"
#include "report/statistics.h"
#include "snapshot/scope_snapshot.h"

#include <string.h>

#define CHOICES \
    "summary, detail, baseline, summary.diff, detail.diff, statistics, level=LEVEL or shutdown"

static const char *const action_names[] = {
    [ACTION_SUMMARY] = "summary",
    [ACTION_DETAIL] = "detail",
    [ACTION_BASELINE] = "baseline",
    [ACTION_SUMMARY_DIFF] = "summary.diff",
    [ACTION_DETAIL_DIFF] = "detail.diff",
    [ACTION_STATISTICS] = "statistics",
    [ACTION_SHUTDOWN] = "shutdown",
    [ACTION_MAP] = "map",
    [ACTION_PIDS] = "pids",
};

static bool is_diff(const struct request *request)
{
    return request->action == ACTION_SUMMARY_DIFF || request->action == ACTION_DETAIL_DIFF;
}

static const char *value_of(const char *word, const char *key)
{
    return g_str_has_prefix(word, key) ? word + strlen(key) : NULL;
}

static bool parse_action(const char *word, struct request *request, GError **error)
{
    const char *level = value_of(word, "level=");
    request->action = ACTION_LEVEL;
    if (level)
        return level_parse(level, &request->level, error);
    for (request->action = 0; request->action < G_N_ELEMENTS(action_names); request->action++)
        if (strcmp(word, action_names[request->action]) == 0)
            return true;
    return fail_usage(error, "'%s' is not an action; choose " CHOICES, word);
}

static bool parse_count(const char *text, int64_t *count, GError **error)
{
    return g_ascii_string_to_signed(text, 10, 0, INT32_MAX, count, NULL) ||
           fail_usage(error, "'%s' is not a whole number", text);
}

static bool parse_word(const char *word, struct request *request, int *actions, GError **error)
{
    const char *value;
    if ((value = value_of(word, "scale=")))
        return units_parse_scale(value, &request->scale, error);
    if ((value = value_of(word, "format=")))
        return (request->format = format_by_name(value, error)) != NULL;
    if ((value = value_of(word, "top=")))
        return parse_count(value, &request->top, error);
    if ((value = value_of(word, "pid="))) {
        int64_t pid = 0;
        bool valid = parse_count(value, &pid, error);
        request->pid = (pid_t)pid;
        return valid;
    }
    return parse_action(word, request, error) &&
           (++*actions == 1 || fail_usage(error, "'%s' is a second action; give one", word));
}

bool request_parse(const char *line, struct request *request, GError **error)
{
    *request = (struct request){.format = format_by_name("nmt", NULL), .top = -1};
    if (strlen(line) >= CONTROL_MAX_REQUEST)
        return fail_usage(error, "the request is longer than %d bytes", CONTROL_MAX_REQUEST);
    g_autofree char *lower = g_ascii_strdown(line, -1);
    g_auto(GStrv) words = g_strsplit_set(lower, " \t\r\n", -1);
    int actions = 0;
    for (char **word = words; *word; word++)
        if (**word && !parse_word(*word, request, &actions, error))
            return false;
    if (!actions)
        return fail_usage(error, "give an action: " CHOICES);
    if (!request->format->write)
        return fail_usage(error, "a tracer cannot answer in the %s format", request->format->name);
    if (is_diff(request) && request->format->write != nmt_write)
        return fail_usage(error, "differences come in the nmt format only");
    return true;
}

static struct snapshot *select_processes(const struct snapshot *all, pid_t pid)
{
    struct snapshot *chosen = snapshot_new();
    chosen->elapsed_seconds = all->elapsed_seconds;
    chosen->unix_time_ms = all->unix_time_ms;
    chosen->tracer_rss_bytes = all->tracer_rss_bytes;
    chosen->scope = all->scope && !pid ? scope_snapshot_ref(all->scope) : NULL;
    for (guint i = 0; i < all->processes->len; i++) {
        struct process_snapshot *process = all->processes->pdata[i];
        if (!pid || (process->pid == pid && !process->exited))
            g_ptr_array_add(chosen->processes, process_snapshot_ref(process));
    }
    return chosen;
}

static bool check_sites_are_kept(const struct snapshot *snapshot, GError **error)
{
    for (guint i = 0; i < snapshot->processes->len; i++)
        if (((struct process_snapshot *)snapshot->processes->pdata[i])->level != LEVEL_SUMMARY)
            return true;
    return fail(error, "there are no sites at level summary; run `nmt-bpf ctl level=detail` first");
}

static report_writer *writer_of(const struct request *request)
{
    if (request->action == ACTION_STATISTICS)
        return request->format->write == json_write ? json_write : statistics_write;
    if (request->action == ACTION_MAP)
        return request->format->write == json_write ? map_write_json : map_write_text;
    return request->format->write;
}

bool request_answer(const struct request *request, const struct snapshot *snapshot,
                    const struct snapshot *baseline, const struct report_options *defaults,
                    FILE *out, GError **error)
{
    g_autoptr(Snapshot) chosen = select_processes(snapshot, request->pid);
    bool wants_sites = request->action == ACTION_DETAIL || request->action == ACTION_DETAIL_DIFF;
    if (!chosen->processes->len)
        return fail(error, "the process is no longer being traced");
    if (is_diff(request) && !baseline)
        return fail(error,
                    "there is no baseline to compare with; run `nmt-bpf ctl baseline` first");
    if (wants_sites && !check_sites_are_kept(chosen, error))
        return false;

    struct report_options options = *defaults;
    options.scale = request->scale;
    options.top_given = request->top >= 0;
    options.top = options.top_given ? (unsigned)request->top : defaults->top;
    options.summary_only =
        request->action == ACTION_SUMMARY || request->action == ACTION_SUMMARY_DIFF;
    options.baseline = is_diff(request) ? baseline : NULL;
    hide_native_and_write(writer_of(request), out, chosen, &options);
    return true;
}
