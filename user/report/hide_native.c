#include "report/hide_native.h"

#include "snapshot/scope_snapshot.h"

/* It shares everything with the original but the array of sites and their stacks. */
struct view {
    struct process_snapshot process;
    struct process_snapshot *original;
};

static struct backtrace *without_native(struct backtrace *backtrace)
{
    uint32_t inside_java = backtrace->depth;
    while (inside_java > 0 && backtrace->frames[inside_java - 1]->kind != FRAME_JAVA)
        inside_java--;
    if (inside_java == 0)
        return backtrace_ref(backtrace);

    g_autofree struct frame **kept = g_new(struct frame *, backtrace->depth);
    uint32_t depth = 0;
    for (uint32_t i = 0; i < backtrace->depth; i++)
        if (i >= inside_java || backtrace->frames[i]->kind == FRAME_JAVA)
            kept[depth++] = backtrace->frames[i];
    return backtrace_new(kept, depth, backtrace->complete);
}

static void site_clear(void *data)
{
    backtrace_unref(((struct site *)data)->backtrace);
}

static void view_free(void *data)
{
    struct view *view = data;
    g_array_unref(view->process.sites);
    process_snapshot_unref(view->original);
    g_free(view);
}

static struct view *view_new(struct process_snapshot *original)
{
    struct view *view = g_new(struct view, 1);
    *view = (struct view){*original, process_snapshot_ref(original)};
    GArray *sites = view->process.sites = g_array_copy(original->sites);
    g_array_set_clear_func(sites, site_clear);
    for (guint i = 0; i < sites->len; i++) {
        struct site *site = &g_array_index(sites, struct site, i);
        site->backtrace = without_native(site->backtrace);
    }
    return view;
}

struct snapshot *hide_native(const struct snapshot *snapshot)
{
    struct snapshot *hidden = snapshot_new();
    GPtrArray *processes = hidden->processes;
    *hidden = *snapshot;
    hidden->processes = processes;
    if (hidden->scope)
        scope_snapshot_ref(hidden->scope);
    g_ptr_array_set_free_func(processes, view_free);
    for (guint i = 0; i < snapshot->processes->len; i++)
        g_ptr_array_add(processes, view_new(snapshot->processes->pdata[i]));
    return hidden;
}

void hide_native_and_write(report_writer *write, FILE *out, const struct snapshot *snapshot,
                           const struct report_options *options)
{
    if (!options->hide_native) {
        write(out, snapshot, options);
        return;
    }
    g_autoptr(Snapshot) shown = hide_native(snapshot);
    g_autoptr(Snapshot) baseline = options->baseline ? hide_native(options->baseline) : NULL;
    struct report_options with_baseline = *options;
    with_baseline.baseline = baseline;
    write(out, shown, &with_baseline);
}
