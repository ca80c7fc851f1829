#include "report/timeline.h"

static void value_clear(void *data)
{
    g_ref_string_release((char *)((struct timeline_value *)data)->category);
}

static void point_clear(void *data)
{
    g_array_unref(((struct timeline_point *)data)->values);
}

struct timeline *timeline_new(void)
{
    struct timeline *timeline = g_new(struct timeline, 1);
    *timeline = (struct timeline){g_array_new(FALSE, FALSE, sizeof(struct timeline_point)), 1, 1};
    g_array_set_clear_func(timeline->points, point_clear);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    g_array_unref(timeline->points);
    g_free(timeline);
}

static struct timeline_point point_of(const struct snapshot *snapshot)
{
    struct timeline_point point = {snapshot->elapsed_seconds, 0,
                                   g_array_new(FALSE, FALSE, sizeof(struct timeline_value))};
    g_array_set_clear_func(point.values, value_clear);
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        for (guint j = 0; !process->exited && j < process->categories->len; j++) {
            const struct category *category =
                &g_array_index(process->categories, struct category, j);
            struct timeline_value value = {process->serial, g_ref_string_new_intern(category->name),
                                           category->usage.resident};
            g_array_append_val(point.values, value);
            point.rss_bytes += value.resident;
        }
    }
    return point;
}

static void merge_with_next(GArray *points, guint index)
{
    const struct timeline_point *pair = &g_array_index(points, struct timeline_point, index);
    g_array_remove_index(points, pair[0].rss_bytes > pair[1].rss_bytes ? index + 1 : index);
}

void timeline_add(struct timeline *timeline, const struct snapshot *snapshot)
{
    GArray *points = timeline->points;
    if (timeline->merged == timeline->stride) {
        if (points->len == TIMELINE_POINTS) {
            for (guint i = 0; i < TIMELINE_POINTS / 2; i++)
                merge_with_next(points, i);
            timeline->stride *= 2;
        }
        timeline->merged = 0;
    }
    struct timeline_point point = point_of(snapshot);
    g_array_append_val(points, point);
    if (timeline->merged++ > 0)
        merge_with_next(points, points->len - 2);
}
