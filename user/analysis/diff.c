#include "analysis/diff.h"

const struct process_snapshot *diff_find_process(const struct snapshot *baseline,
                                                 const struct process_snapshot *process,
                                                 bool by_name)
{
    const struct process_snapshot *namesake = NULL;
    for (guint i = 0; i < baseline->processes->len; i++) {
        const struct process_snapshot *other = baseline->processes->pdata[i];
        bool same_name = g_strcmp0(other->name, process->name) == 0;
        if (other->serial == process->serial && (by_name ? same_name : other->pid == process->pid))
            return other;
        if (by_name && same_name && !namesake)
            namesake = other;
    }
    return namesake;
}

GArray *diff_categories(const struct process_snapshot *before, const struct process_snapshot *now)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(struct category_pair));
    for (guint i = 0; i < now->categories->len; i++) {
        const struct category *category = &g_array_index(now->categories, struct category, i);
        const struct category *old =
            before ? process_snapshot_category(before, category->name) : NULL;
        struct category_pair pair = {old ? *old : (struct category){.name = category->name},
                                     *category};
        g_array_append_val(pairs, pair);
    }
    for (guint i = 0; before && i < before->categories->len; i++) {
        const struct category *old = &g_array_index(before->categories, struct category, i);
        struct category_pair pair = {*old, {.name = old->name}};
        if (!process_snapshot_category(now, old->name))
            g_array_append_val(pairs, pair);
    }
    return pairs;
}

/* A frame with no line has only its address to tell two calls in one function apart, but that
 * changes with every build; so the address counts only where there is no name at all. */
static uint64_t place_in_code(const struct frame *frame)
{
    return frame->function ? frame->line : frame->address;
}

/* The strings of frames are interned, so equal ones are one pointer. */
static guint site_hash(const void *key)
{
    const struct site *site = key;
    guint hash = site->kind + (site->thread_name ? g_str_hash(site->thread_name) : 0);
    for (uint32_t i = 0; i < site->backtrace->depth; i++) {
        const struct frame *frame = site->backtrace->frames[i];
        hash = (hash * 1000003 + g_direct_hash(frame->function)) * 31 + (guint)place_in_code(frame);
    }
    return hash;
}

static gboolean site_equal(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    if (a->kind != b->kind || a->backtrace->depth != b->backtrace->depth ||
        g_strcmp0(a->category, b->category) != 0 || g_strcmp0(a->thread_name, b->thread_name) != 0)
        return FALSE;
    for (uint32_t i = 0; i < a->backtrace->depth; i++) {
        const struct frame *x = a->backtrace->frames[i], *y = b->backtrace->frames[i];
        if (x->function != y->function || x->module != y->module ||
            place_in_code(x) != place_in_code(y))
            return FALSE;
    }
    return TRUE;
}

void site_figures_add(struct site_figures *figures, const struct site *site)
{
    figures->live_bytes += site->live_bytes;
    figures->live_count += site->live_count;
    figures->total_bytes += site->total_bytes;
    figures->total_count += site->total_count;
    figures->usage.reserved += site->usage.reserved;
    figures->usage.committed += site->usage.committed;
    figures->usage.resident += site->usage.resident;
    figures->usage.swap += site->usage.swap;
}

static struct site_pair *pair_of(GArray *pairs, GHashTable *positions, struct site *site)
{
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, site));
    if (!position) {
        g_array_append_val(pairs, ((struct site_pair){.site = site}));
        position = pairs->len;
        g_hash_table_insert(positions, site, GUINT_TO_POINTER(position));
    }
    return &g_array_index(pairs, struct site_pair, position - 1);
}

static int by_growth(const void *left, const void *right)
{
    const struct site_pair *a = left, *b = right;
    int64_t x = (int64_t)(a->now.live_bytes - a->before.live_bytes);
    int64_t y = (int64_t)(b->now.live_bytes - b->before.live_bytes);
    return (x < y) - (x > y);
}

GArray *diff_sites(const struct process_snapshot *before, const struct process_snapshot *now)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(struct site_pair));
    g_autoptr(GHashTable) positions = g_hash_table_new(site_hash, site_equal);
    for (guint i = 0; i < now->sites->len; i++) {
        struct site *site = &g_array_index(now->sites, struct site, i);
        site_figures_add(&pair_of(pairs, positions, site)->now, site);
    }
    for (guint i = 0; before && i < before->sites->len; i++) {
        struct site *site = &g_array_index(before->sites, struct site, i);
        site_figures_add(&pair_of(pairs, positions, site)->before, site);
    }
    g_array_sort(pairs, by_growth);
    return pairs;
}
