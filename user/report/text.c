/* The default report. It is meant to fit one screen, and ends with its conclusion, since the end
 * is what stays in view. With -T it holds nothing back. */
#include "report/text_parts.h"

#include "analysis/rank.h"
#include "base/text.h"
#include "base/units.h"
#include "report/remarks.h"
#include "snapshot/naming.h"
#include "snapshot/scope_snapshot.h"

#include <string.h>

#define BRIEF_PROCESSES 3
#define BRIEF_PROCESS_ROWS 20

void text_write_paragraph(FILE *out, const char *label, const char *sentence)
{
    g_autofree char *shown = text_printable(sentence);
    g_auto(GStrv) words = g_strsplit(shown, " ", -1);
    int column = fprintf(out, "%s", label);
    for (char **word = words; *word; word++) {
        int length = (int)g_utf8_strlen(*word, -1);
        if (word != words && column + 1 + length > TEXT_WIDTH)
            column = fprintf(out, "\n  ") - 1;
        else if (word != words)
            column += fprintf(out, " ");
        fputs(*word, out);
        column += length;
    }
    fputc('\n', out);
}

static void write_title(FILE *out, const struct snapshot *snapshot,
                        const struct process_snapshot *process)
{
    g_autofree char *identity = remark_on_identity(process);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(snapshot->unix_time_ms / 1000);
    g_autofree char *clock = time ? g_date_time_format(time, "%T") : g_strdup("");
    const char *end = remark_on_end(snapshot, process);
    fprintf(out, "%s   watched %s   level %s   %s%s%s\n\n", identity,
            units_time(process->watched_seconds).text, level_name(process->level), clock,
            end ? "   " : "", end ? end : "");
}

static void write_process(FILE *out, const struct snapshot *snapshot,
                          const struct process_snapshot *process,
                          const struct report_options *options)
{
    write_title(out, snapshot, process);
    bool marked = options->baseline ? text_write_difference(out, process, options)
                                    : text_write_categories(out, process, options);
    if (!options->summary_only && !options->baseline)
        marked |= text_write_sites(out, process, options);

    for (guint i = 0; i < process->notes->len; i++)
        text_write_paragraph(out, "Note: ", process->notes->pdata[i]);
    g_autofree char *quality = remark_on_quality(process);
    if (marked)
        fputs(ESTIMATE_MARK " marks an estimate.\n", out);
    text_write_paragraph(out, "", quality);
    if (process->conclusion && !options->baseline) {
        fputc('\n', out);
        text_write_paragraph(out, "", process->conclusion);
    }
    fputc('\n', out);
}

static const struct site *leak_of(const struct process_snapshot *process)
{
    const struct site *first = (const struct site *)process->sites->data;
    return process->sites->len && first->verdict == VERDICT_GROWING ? first : NULL;
}

static int by_concern(const void *left, const void *right)
{
    const struct process_snapshot *const *a = left, *const *b = right;
    double x = leak_of(*a) ? site_resident_rate(leak_of(*a)) : -1;
    double y = leak_of(*b) ? site_resident_rate(leak_of(*b)) : -1;
    if ((*a)->oom_killed != (*b)->oom_killed)
        return (*b)->oom_killed - (*a)->oom_killed;
    if (x >= 0 && y >= 0 && (*a)->exited != (*b)->exited)
        return (*a)->exited - (*b)->exited;
    if (x != y)
        return x < y ? 1 : -1;
    return ((*a)->rss_bytes < (*b)->rss_bytes) - ((*a)->rss_bytes > (*b)->rss_bytes);
}

static void write_process_row(FILE *out, const struct snapshot *snapshot,
                              const struct process_snapshot *process, uint64_t scale)
{
    const char *end = remark_on_end(snapshot, process);
    fprintf(out, "%8d  ", process->pid);
    text_write_cell(out, process->name, 16);
    fprintf(out, " %11s %11s %11s   %s", units_size(process->rss_bytes, scale).text,
            process->rss_change ? units_change(process->rss_change, scale).text : "",
            units_size(process_snapshot_live_heap(process).bytes, scale).text,
            end ? end : "running");
    if (leak_of(process))
        fprintf(out, ", growing %s", units_rate(leak_of(process)->growth_bytes_per_second).text);
    if (process->statistics.lost_events)
        fprintf(out, ", %s lost", units_count_of(process->statistics.lost_events, "event").text);
    fputc('\n', out);
}

static void write_overview(FILE *out, const struct snapshot *snapshot, const GPtrArray *processes,
                           const struct report_options *options)
{
    guint rows = options->top_given ? processes->len : MIN(processes->len, BRIEF_PROCESS_ROWS);
    fprintf(out, "%8s  %-16s %11s %11s %11s   %s\n", "Pid", "Process", "Resident", "Change",
            "Live heap", "State");
    for (guint i = 0; i < rows; i++)
        write_process_row(out, snapshot, processes->pdata[i], options->scale);
    if (!options->top_given && processes->len > BRIEF_PROCESSES)
        fprintf(out, "(%u processes; -T N reports on each in full)\n", processes->len);
    fputc('\n', out);
}

void text_write(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_ptr_array_extend(processes, snapshot->processes, NULL, NULL);
    g_ptr_array_sort(processes, by_concern);

    if (snapshot->scope)
        text_write_scope(out, snapshot, options);
    /* What a program held before it called exec is seldom of interest. */
    guint written = 0;
    for (guint i = 0; i < processes->len; i++) {
        const struct process_snapshot *process = processes->pdata[i];
        if (options->top_given || options->baseline ||
            (written < BRIEF_PROCESSES && !process_called_exec(snapshot, process))) {
            write_process(out, snapshot, process, options);
            written++;
        }
    }
    bool listed = snapshot->scope && snapshot->scope->hunting && processes->len <= written;
    if (processes->len > 1 && !options->baseline && !listed)
        write_overview(out, snapshot, processes, options);
    if (processes->len == 0 && !snapshot->scope)
        fputs("No process is being traced.\n\n", out);
}
