#include "store/stacks.h"

#include <stdlib.h>
#include <string.h>

struct stacks {
    struct reader *reader;
    GHashTable *frames, *backtraces; /* by id */
};

struct stacks *stacks_new(struct reader *reader)
{
    struct stacks *stacks = g_new(struct stacks, 1);
    stacks->reader = reader;
    stacks->frames = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)frame_unref);
    stacks->backtraces = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)backtrace_unref);
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    g_hash_table_unref(stacks->frames);
    g_hash_table_unref(stacks->backtraces);
    g_free(stacks);
}

static struct frame *get_frame(struct stacks *stacks, uint32_t id, GError **error)
{
    struct frame *frame = g_hash_table_lookup(stacks->frames, GUINT_TO_POINTER(id));
    if (frame)
        return frame;
    struct row row, module;
    if (!reader_get(stacks->reader, TABLE_FRAMES, id, &row, error) ||
        !reader_get(stacks->reader, TABLE_MODULES, row.module_id, &module, error))
        return NULL;
    row.frame.module = module.frame.module;
    row.frame.module_path = module.frame.module_path;
    row.frame.build_id = module.frame.build_id;
    frame = frame_new(&row.frame);
    g_hash_table_insert(stacks->frames, GUINT_TO_POINTER(id), frame);
    return frame;
}

/* The text is a JSON array of ids, as the recorder writes it. */
static bool get_frames(struct stacks *stacks, const char *text, GPtrArray *frames, GError **error)
{
    const char *at = text;
    while (*at == (frames->len ? ',' : '[') && g_ascii_isdigit(at[1])) {
        char *end;
        unsigned long id = strtoul(at + 1, &end, 10);
        struct frame *frame = get_frame(stacks, (uint32_t)MIN(id, UINT32_MAX), error);
        if (!frame)
            return false;
        g_ptr_array_add(frames, frame);
        at = end;
    }
    return strcmp(at, frames->len ? "]" : "[]") == 0 ||
           reader_damaged(stacks->reader, error, "a bad value in stacks.frames");
}

struct backtrace *stacks_get(struct stacks *stacks, uint32_t id, GError **error)
{
    struct backtrace *backtrace = g_hash_table_lookup(stacks->backtraces, GUINT_TO_POINTER(id));
    if (!backtrace) {
        struct row row;
        g_autoptr(GPtrArray) frames = g_ptr_array_new();
        if (!reader_get(stacks->reader, TABLE_STACKS, id, &row, error) ||
            !get_frames(stacks, row.text, frames, error))
            return NULL;
        backtrace = backtrace_new((struct frame **)frames->pdata, frames->len, row.complete);
        g_hash_table_insert(stacks->backtraces, GUINT_TO_POINTER(id), backtrace);
    }
    return backtrace_ref(backtrace);
}
