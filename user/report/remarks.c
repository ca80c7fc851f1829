#include "report/remarks.h"

#include "base/text.h"
#include "base/units.h"
#include "snapshot/naming.h"
#include "target/container.h"

char *remark_on_identity(const struct process_snapshot *process)
{
    g_autoptr(GString) parts = g_string_new(process->runtime);
    for (guint i = 0; i < process->allocators->len; i++)
        g_string_append_printf(parts, "%s%s", parts->len ? ", " : "",
                               (const char *)process->allocators->pdata[i]);
    if (process->inner_pid && process->inner_pid != process->pid)
        g_string_append_printf(parts, "%spid %d in its namespace", parts->len ? "; " : "",
                               process->inner_pid);
    if (process->container)
        g_string_append_printf(parts, "%scontainer %.*s", parts->len ? "; " : "",
                               CONTAINER_SHORT_ID_LENGTH, process->container);
    g_autofree char *pid = g_strdup_printf("pid %d ", process->pid);
    g_autofree char *text = g_strdup_printf(
        "%s%s%s%s%s", process_is_kernel(process) ? "" : pid, process->name ? process->name : "?",
        parts->len ? " (" : "", parts->str, parts->len ? ")" : "");
    return text_printable(text);
}

const char *remark_on_end(const struct snapshot *snapshot, const struct process_snapshot *process)
{
    if (process->oom_killed)
        return "killed for lack of memory";
    if (!process->exited)
        return NULL;
    return process_called_exec(snapshot, process) ? "called exec" : "exited";
}

static void add_stacks(GString *text, const struct process_snapshot *process)
{
    uint64_t all = 0, cut = 0;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        all += site->total_count;
        cut += site->backtrace->complete ? 0 : site->total_count;
    }
    if (cut)
        g_string_append_printf(text, " %s of %s may be incomplete.", units_count(cut).text,
                               units_count_of(all, "stack").text);
    else if (all)
        g_string_append(text, " All stacks complete.");
    if (cut && process->statistics.stacks_dropped)
        g_string_append(text, " A larger --ring-size would keep more of them whole.");
}

char *remark_on_quality(const struct process_snapshot *process)
{
    GString *text = g_string_new("No events lost.");
    if (process->statistics.lost_events)
        g_string_printf(text, "%s lost.",
                        units_count_of(process->statistics.lost_events, "event").text);
    if (process->level != LEVEL_SUMMARY)
        add_stacks(text, process);

    g_string_append_printf(text, " Tracing %s this %s by %s.", process->exited ? "slowed" : "slows",
                           process_is_kernel(process) ? "machine" : "process",
                           units_slowdown(process->overhead_percent).text);
    return g_string_free(text, FALSE);
}
