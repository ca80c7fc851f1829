#include "report/profile.h"

#include "base/text.h"

#include <inttypes.h>

uint64_t profile_weight(const struct site *site, const struct report_options *options)
{
    switch (options->weight) {
    case WEIGHT_RESIDENT:
        return site->usage.resident;
    case WEIGHT_COUNT:
        return options->ignore_free ? site->total_count : site->live_count;
    default:
        return options->ignore_free ? site->total_bytes : site->live_bytes;
    }
}

uint32_t profile_depth(const struct process_snapshot *process, const struct site *site)
{
    return process->level == LEVEL_SUMMARY ? 0 : site->backtrace->depth;
}

static char *root(const char *name, const char *id_name, pid_t id)
{
    g_autofree char *shown = text_printable(name ? name : "?");
    return id ? g_strdup_printf("[%s %s=%d]", shown, id_name, id) : g_strdup_printf("[%s]", shown);
}

GPtrArray *profile_roots(const struct process_snapshot *process, const struct site *site,
                         bool name_process, const struct report_options *options)
{
    GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
    if (name_process)
        g_ptr_array_add(roots,
                        root(process->name, "pid", options->pair_by_name ? 0 : process->pid));
    if (site->thread_name)
        g_ptr_array_add(roots,
                        root(site->thread_name, "tid", options->pair_by_name ? 0 : site->tid));
    if (site->pooled)
        g_ptr_array_add(roots, root("pooled", NULL, 0));
    if (profile_depth(process, site) == 0)
        g_ptr_array_add(roots, root(site->category, NULL, 0));
    else if (!site->backtrace->complete)
        g_ptr_array_add(roots, root("truncated", NULL, 0));
    return roots;
}

bool profile_has_many_processes(const struct snapshot *snapshot,
                                const struct report_options *options)
{
    return snapshot->processes->len > 1 ||
           (options->baseline && options->baseline->processes->len > 1);
}

char *profile_frame_name(const struct frame *frame)
{
    if (frame->function && *frame->function)
        return text_printable(frame->function);
    g_autofree char *name = g_strdup_printf("%s%s0x%" PRIx64, frame->module ? frame->module : "",
                                            frame->module ? "+" : "", frame->address);
    return text_printable(name);
}
