#include "live/view.h"

#include "analysis/diff.h"

void view_init(struct view *view, uint64_t scale, bool ignore_free)
{
    *view = (struct view){
        .scale = scale,
        .ignore_free = ignore_free,
        .categories = g_array_new(FALSE, FALSE, sizeof(struct category_row)),
        .sites = g_array_new(FALSE, FALSE, sizeof(struct site_row)),
        .sorted_by = ignore_free ? COLUMN_ALLOCATED : COLUMN_VERDICT,
    };
}

void view_clear(struct view *view)
{
    g_array_unref(view->categories);
    g_array_unref(view->sites);
    g_clear_pointer(&view->snapshot, snapshot_unref);
    g_clear_pointer(&view->baseline, snapshot_unref);
}

static int falling(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static int compare_sites(const void *left, const void *right, void *context)
{
    const struct site_row *a = left, *b = right;
    const struct view *view = context;
    int order = falling(a->figures[view->sorted_by], b->figures[view->sorted_by]);
    return view->rising ? -order : order;
}

static int compare_categories(const void *left, const void *right, void *context)
{
    const struct category_row *a = left, *b = right;
    const struct view *view = context;
    if (view->sorted_by == COLUMN_CHANGE)
        return falling(a->change, b->change);
    return falling((int64_t)a->category->usage.resident, (int64_t)b->category->usage.resident);
}

static void list_categories(struct view *view, const struct process_snapshot *before)
{
    for (guint i = 0; i < view->process->categories->len; i++) {
        const struct category *category =
            &g_array_index(view->process->categories, struct category, i);
        const struct category *old =
            before ? process_snapshot_category(before, category->name) : NULL;
        struct category_row row = {category, category->resident_change};
        if (before)
            row.change = (int64_t)(category->usage.resident - (old ? old->usage.resident : 0));
        g_array_append_val(view->categories, row);
    }
    g_array_sort_with_data(view->categories, compare_categories, view);
}

static void list_sites(struct view *view, const struct process_snapshot *before)
{
    g_autoptr(GHashTable) earlier = g_hash_table_new(NULL, NULL);
    for (guint i = 0; before && i < before->sites->len; i++) {
        struct site *site = &g_array_index(before->sites, struct site, i);
        g_hash_table_insert(earlier, GUINT_TO_POINTER(site->id), site);
    }
    for (guint i = 0; view->process->level != LEVEL_SUMMARY && i < view->process->sites->len; i++) {
        const struct site *site = &g_array_index(view->process->sites, struct site, i);
        const struct site *old = g_hash_table_lookup(earlier, GUINT_TO_POINTER(site->id));
        int64_t change = before ? (int64_t)(site->usage.resident - (old ? old->usage.resident : 0))
                                : site->resident_change;
        struct site_row row = {site,
                               {
                                   [COLUMN_RESIDENT] = (int64_t)site->usage.resident,
                                   [COLUMN_CHANGE] = change,
                                   [COLUMN_LIVE] = (int64_t)site->live_bytes,
                                   [COLUMN_BLOCKS] = (int64_t)site->live_count,
                                   [COLUMN_ALLOCATED] = (int64_t)site->total_bytes,
                                   [COLUMN_VERDICT] = -(int64_t)i,
                               }};
        if (view->ignore_free || site->live_count || site->live_bytes || change || view->stack_open)
            g_array_append_val(view->sites, row);
    }
    g_array_sort_with_data(view->sites, compare_sites, view);
}

/* The rows that are replaced must still be valid. */
static void list_rows(struct view *view)
{
    bool follows = (view->following || view->stack_open) && view->sites->len;
    uint32_t id =
        follows ? g_array_index(view->sites, struct site_row, view->selected).site->id : 0;
    g_array_set_size(view->categories, 0);
    g_array_set_size(view->sites, 0);
    if (view->process) {
        const struct process_snapshot *before =
            view->baseline ? diff_find_process(view->baseline, view->process, false) : NULL;
        list_categories(view, before);
        list_sites(view, before);
    }
    view->selected = 0;
    for (guint i = 0; follows && i < view->sites->len; i++) {
        if (g_array_index(view->sites, struct site_row, i).site->id == id) {
            view->selected = (int)i;
            return;
        }
    }
    view->following = view->stack_open = false;
}

/* The same process if it still runs, else the first that does, else the last. */
static const struct process_snapshot *process_to_show(const struct snapshot *snapshot,
                                                      const struct process_snapshot *shown)
{
    const struct process_snapshot *choice = NULL;
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        if (shown && process->serial == shown->serial && process->exited == shown->exited)
            return process;
        if (!choice || choice->exited)
            choice = process;
    }
    return choice;
}

static void show_process(struct view *view, const struct process_snapshot *process)
{
    if (!process || !view->process || process->serial != view->process->serial)
        view->following = view->stack_open = false;
    view->process = process;
    list_rows(view);
}

void view_show(struct view *view, struct snapshot *snapshot)
{
    g_autoptr(Snapshot) previous = view->snapshot;
    view->snapshot = snapshot_ref(snapshot);
    show_process(view, process_to_show(snapshot, previous ? view->process : NULL));
}

void view_move(struct view *view, int rows)
{
    if (view->stack_open) {
        const struct site *site = g_array_index(view->sites, struct site_row, view->selected).site;
        view->first_frame = MAX(0, MIN(view->first_frame + rows, (int)site->backtrace->depth - 1));
    } else {
        view->selected = MAX(0, MIN(view->selected + rows, (int)view->sites->len - 1));
        view->following = view->selected > 0;
    }
}

void view_open_stack(struct view *view, bool open)
{
    view->stack_open = open && view->sites->len;
    view->first_frame = 0;
}

void view_sort(struct view *view, enum column column, bool rising)
{
    view->sorted_by = column;
    view->rising = rising;
    view->following = false;
    list_rows(view);
}

void view_set_baseline(struct view *view, bool set)
{
    g_clear_pointer(&view->baseline, snapshot_unref);
    if (set && view->snapshot)
        view->baseline = snapshot_ref(view->snapshot);
    list_rows(view);
}

void view_next_process(struct view *view)
{
    guint index;
    if (view->process && g_ptr_array_find(view->snapshot->processes, view->process, &index))
        show_process(
            view, view->snapshot->processes->pdata[(index + 1) % view->snapshot->processes->len]);
}
