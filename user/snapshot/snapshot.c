#include "snapshot/snapshot.h"

#include "snapshot/scope_snapshot.h"

#include <string.h>

struct snapshot *snapshot_new(void)
{
    struct snapshot *snapshot = g_atomic_rc_box_new0(struct snapshot);
    snapshot->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_snapshot_unref);
    return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
    return g_atomic_rc_box_acquire(snapshot);
}

static void snapshot_clear(void *data)
{
    struct snapshot *snapshot = data;
    g_ptr_array_unref(snapshot->processes);
    g_clear_pointer(&snapshot->scope, scope_snapshot_unref);
}

void snapshot_unref(struct snapshot *snapshot)
{
    g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

static void category_clear(void *data)
{
    struct category *category = data;
    g_clear_pointer(&category->details, g_array_unref);
}

static void site_clear(void *data)
{
    struct site *site = data;
    g_clear_pointer(&site->backtrace, backtrace_unref);
    g_clear_pointer(&site->blocks, g_array_unref);
    g_free(site->bytes_by_age);
}

struct process_snapshot *process_snapshot_new(void)
{
    struct process_snapshot *process = g_atomic_rc_box_new0(struct process_snapshot);
    process->allocators = g_ptr_array_new();
    process->categories = g_array_new(FALSE, TRUE, sizeof(struct category));
    g_array_set_clear_func(process->categories, category_clear);
    process->sites = g_array_new(FALSE, TRUE, sizeof(struct site));
    g_array_set_clear_func(process->sites, site_clear);
    process->map = g_array_new(FALSE, TRUE, sizeof(struct map_entry));
    process->notes = g_ptr_array_new();
    process->strings = g_string_chunk_new(1024);
    return process;
}

struct process_snapshot *process_snapshot_ref(struct process_snapshot *process)
{
    return g_atomic_rc_box_acquire(process);
}

static void process_snapshot_clear(void *data)
{
    struct process_snapshot *process = data;
    g_ptr_array_unref(process->allocators);
    g_array_unref(process->categories);
    g_array_unref(process->sites);
    g_array_unref(process->map);
    g_ptr_array_unref(process->notes);
    g_string_chunk_free(process->strings);
}

void process_snapshot_unref(struct process_snapshot *process)
{
    g_atomic_rc_box_release_full(process, process_snapshot_clear);
}

const char *process_snapshot_string(struct process_snapshot *process, const char *text)
{
    return text ? g_string_chunk_insert_const(process->strings, text) : NULL;
}

void process_snapshot_note(struct process_snapshot *process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(process->notes, (char *)process_snapshot_string(process, note));
}

struct category *process_snapshot_category(const struct process_snapshot *process, const char *name)
{
    for (guint i = 0; i < process->categories->len; i++) {
        struct category *category = &g_array_index(process->categories, struct category, i);
        if (strcmp(category->name, name) == 0)
            return category;
    }
    return NULL;
}

struct category_detail process_snapshot_live_heap(const struct process_snapshot *process)
{
    struct category_detail live = {0};
    for (guint i = 0; i < process->categories->len; i++) {
        live.bytes += g_array_index(process->categories, struct category, i).malloc_bytes;
        live.count += g_array_index(process->categories, struct category, i).malloc_count;
    }
    return live;
}

bool process_has_calls_traced(const struct process_snapshot *process)
{
    return process->level != LEVEL_MINIMAL && process->allocators->len;
}
