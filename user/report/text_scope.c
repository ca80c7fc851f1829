/* The tables that open the report on a set of processes: their cgroups, and who is watched. */
#include "report/text_parts.h"

#include "base/text.h"
#include "base/units.h"
#include "snapshot/naming.h"
#include "snapshot/scope_snapshot.h"

#define BRIEF_ROWS 10
#define BRIEF_REFUSALS 3
#define GROUP_WIDTH 20

static void write_cgroup(FILE *out, const struct cgroup_snapshot *group, uint64_t scale)
{
    const struct cgroup_account *account = &group->account;
    const struct cgroup_memory *tightest = &account->tightest;
    const uint64_t sizes[] = {group->rss_bytes,    account->total,  account->anonymous,
                              account->page_cache, account->shared, account->kernel};
    g_autofree char *label = cgroup_label(group->container, group->path);
    text_write_cell(out, label, GROUP_WIDTH);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        fprintf(out, " %9s", units_size(sizes[i], scale).text);
    fprintf(out, " %9s %9s\n", account->limit ? units_size(account->limit, scale).text : "none",
            tightest->limit ? units_size(tightest->limit - tightest->charged, scale).text : "-");
    if (account->oom_kills)
        fprintf(out, "  %s in it so far\n", units_count_of(account->oom_kills, "OOM kill").text);
}

static void write_cgroups(FILE *out, const GArray *cgroups, const struct report_options *options)
{
    guint rows = options->top_given ? cgroups->len : MIN(cgroups->len, BRIEF_ROWS);
    fprintf(out, "%-*s %9s %9s %9s %9s %9s %9s %9s %9s\n", GROUP_WIDTH, "Cgroup", "Resident",
            "Charged", "Anonymous", "Cache", "Shared", "Kernel", "Limit", "Room");
    for (guint i = 0; i < rows; i++)
        write_cgroup(out, &g_array_index(cgroups, struct cgroup_snapshot, i), options->scale);
    if (rows < cgroups->len)
        fprintf(out, "(%u more; -T N lists all)\n", cgroups->len - rows);
    fputc('\n', out);
}

static void write_watched(FILE *out, const struct watched_process *row, uint64_t scale)
{
    g_autofree char *label = cgroup_label(row->container, row->cgroup);
    bool growing = row->verdict == VERDICT_GROWING;
    fprintf(out, "%8d  ", row->pid);
    text_write_cell(out, row->name, 16);
    text_write_cell(out, label, GROUP_WIDTH);
    fprintf(out, " %11s %11s %13s", units_size(row->rss_bytes, scale).text,
            row->rss_change ? units_change(row->rss_change, scale).text : "",
            growing ? units_rate(row->growth_bytes_per_second).text : verdict_name(row->verdict));
    if (*watched_state(row))
        fprintf(out, "   %s", watched_state(row));
    fputc('\n', out);
}

static void write_watch_list(FILE *out, const GArray *watched, const struct report_options *options)
{
    guint most = options->top_given ? MAX(options->top, BRIEF_ROWS) : BRIEF_ROWS, left_out = 0;
    fprintf(out, "%8s  %-16s%-*s %11s %11s %13s   %s\n", "Pid", "Process", GROUP_WIDTH, "Cgroup",
            "Resident", "Change", "Growth", "Traced");
    for (guint i = 0; i < watched->len; i++) {
        const struct watched_process *row = &g_array_index(watched, struct watched_process, i);
        if (i < most || row->traced)
            write_watched(out, row, options->scale);
        else
            left_out++;
    }
    if (left_out)
        fprintf(out, "(%s more; -T N lists N)\n", units_count(left_out).text);
    fputc('\n', out);
}

static void write_refusals(FILE *out, const GArray *watched)
{
    guint count = 0;
    for (guint i = 0; i < watched->len; i++) {
        const char *refusal = g_array_index(watched, struct watched_process, i).refusal;
        if (refusal && count++ < BRIEF_REFUSALS)
            text_write_paragraph(out, "Note: ", refusal);
    }
    if (count > BRIEF_REFUSALS)
        fprintf(out, "Note: %u more cannot be traced; --format json gives each reason\n",
                count - BRIEF_REFUSALS);
    if (count)
        fputc('\n', out);
}

void text_write_scope(FILE *out, const struct snapshot *snapshot,
                      const struct report_options *options)
{
    const struct scope_snapshot *scope = snapshot->scope;
    guint traced = 0, growing = 0;
    for (guint i = 0; i < scope->watched->len; i++) {
        const struct watched_process *row =
            &g_array_index(scope->watched, struct watched_process, i);
        traced += row->traced;
        growing += row->verdict == VERDICT_GROWING;
    }
    g_autofree char *title = text_printable(scope->title);
    fprintf(out, "%s   watched %s   %s process%s, %u growing, %u traced%s\n\n", title,
            units_time(snapshot->elapsed_seconds).text, units_count(scope->watched->len).text,
            scope->watched->len == 1 ? "" : "es", growing, traced,
            scope->gone ? "   removed; waiting for it to come back" : "");
    if (scope->hunting && scope->watched->len)
        write_watch_list(out, scope->watched, options);
    if (scope->cgroups->len)
        write_cgroups(out, scope->cgroups, options);
    write_refusals(out, scope->watched);
}
