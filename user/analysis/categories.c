#include "analysis/categories.h"

#include <string.h>

struct category *categories_get(struct process_snapshot *process, const char *name)
{
    struct category *known = process_snapshot_category(process, name);
    if (known)
        return known;
    struct category category = {.name = process_snapshot_string(process, name)};
    g_array_append_val(process->categories, category);
    return &g_array_index(process->categories, struct category, process->categories->len - 1);
}

struct category *categories_add(struct process_snapshot *process, const char *name,
                                const struct usage *usage)
{
    struct category *category = categories_get(process, name);
    usage_add(&category->usage, usage);
    return category;
}

struct usage categories_move(struct process_snapshot *process, const char *from, const char *to,
                             const struct usage *usage)
{
    struct usage moved = usage_take(&categories_get(process, from)->usage, usage);
    categories_add(process, to, &moved);
    return moved;
}

void categories_detail(struct process_snapshot *process, const char *name, const char *label,
                       uint64_t bytes, uint64_t count)
{
    struct category *category = categories_get(process, name);
    struct category_detail detail = {process_snapshot_string(process, label), bytes, count};
    if (!category->details)
        category->details = g_array_new(FALSE, FALSE, sizeof detail);
    g_array_append_val(category->details, detail);
}

static int compare_categories(const void *a, const void *b)
{
    const struct category *left = a, *right = b;
    if (left->usage.resident != right->usage.resident)
        return left->usage.resident > right->usage.resident ? -1 : 1;
    if (left->usage.committed != right->usage.committed)
        return left->usage.committed > right->usage.committed ? -1 : 1;
    return strcmp(left->name, right->name);
}

void categories_finish(struct process_snapshot *process)
{
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < process->sites->len; i++)
        g_hash_table_add(named, (char *)g_array_index(process->sites, struct site, i).category);
    for (guint i = process->categories->len; i-- > 0;) {
        const struct category *category = &g_array_index(process->categories, struct category, i);
        const struct usage *usage = &category->usage;
        if (!usage->reserved && !usage->resident && !usage->swap && !category->details &&
            !g_hash_table_contains(named, category->name))
            g_array_remove_index_fast(process->categories, i);
    }
    g_array_sort(process->categories, compare_categories);
}
