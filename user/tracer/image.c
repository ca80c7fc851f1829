#include "tracer/image.h"

#include "runtime/runtime.h"

#include <unistd.h>

#define MAX_NOTES 16

static void part_clear(void *data)
{
    struct part *part = data;
    g_clear_pointer(&part->runtime, runtime_free);
    module_unref(part->loaded.module);
}

struct image *image_new(struct target *target, const struct process_state *state, uint32_t space,
                        struct ledger_budget *budget)
{
    struct image *image = g_atomic_rc_box_new0(struct image);
    image->target = target_ref(target);
    image->serial = space;
    image->start_ms = g_get_monotonic_time() / 1000;
    image->dropped_at_start = state->stacks_dropped;
    image->budget = budget;
    image->ledger = ledger_new(budget, getpagesize());
    image->stacks = stack_table_new();
    image->parts = g_array_new(FALSE, FALSE, sizeof(struct part));
    g_array_set_clear_func(image->parts, part_clear);
    image->allocators = g_ptr_array_new();
    image->notes = g_ptr_array_new_with_free_func(g_free);
    return image;
}

struct image *image_ref(struct image *image)
{
    return g_atomic_rc_box_acquire(image);
}

static void image_clear(void *data)
{
    struct image *image = data;
    g_clear_pointer(&image->observer, observer_free);
    g_clear_pointer(&image->history, history_free);
    g_clear_pointer(&image->cgroup, cgroup_free);
    ledger_free(image->ledger);
    __atomic_sub_fetch(&image->budget->used, stack_table_bytes(image->stacks), __ATOMIC_RELAXED);
    stack_table_free(image->stacks);
    g_ptr_array_unref(image->allocators);
    g_array_unref(image->parts);
    g_ptr_array_unref(image->notes);
    target_unref(image->target);
}

void image_unref(struct image *image)
{
    g_atomic_rc_box_release_full(image, image_clear);
}

GArray *image_mapped_parts(struct image *image)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&image->lock);
    GArray *mapped = g_array_new(FALSE, FALSE, sizeof(struct part));
    for (guint i = 0; i < image->parts->len; i++) {
        const struct part *part = &g_array_index(image->parts, struct part, i);
        if (!part->unmapped)
            g_array_append_vals(mapped, part, 1);
    }
    return mapped;
}

void image_note(struct image *image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&image->lock);
    if (image->notes->len < MAX_NOTES &&
        !g_ptr_array_find_with_equal_func(image->notes, note, g_str_equal, NULL))
        g_ptr_array_add(image->notes, g_steal_pointer(&note));
}
