#include "runtime/hotspot/frames.h"

#include "runtime/hotspot/epoch.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/rules.h"
#include "runtime/hotspot/scopes.h"

#define MAX_REMEMBERED (1 << 18)
#define MAX_DISTINCT (1 << 20)

struct naming {
    struct raw_frame raw;
    GPtrArray *named; /* distinct frames */
    uint32_t epoch;   /* of an interpreted frame: the last in which the name is known to be right */
};

struct frames {
    GHashTable *distinct;   /* struct frame */
    GHashTable *remembered; /* struct naming, by its raw frame */
    struct frame *unknown;
    GPtrArray *only_unknown;
};

static guint hash_frame(const void *data)
{
    const struct frame *frame = data;
    return g_str_hash(frame->function) + frame->line;
}

static gboolean equal_frames(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    return a->line == b->line && g_str_equal(a->function, b->function) &&
           g_strcmp0(a->file, b->file) == 0;
}

static guint hash_raw(const void *data)
{
    const struct raw_frame *raw = data;
    return hash_mix(raw->extra, raw->address);
}

static gboolean equal_raw(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct raw_frame)) == 0;
}

static void free_naming(void *data)
{
    struct naming *naming = data;
    g_ptr_array_unref(naming->named);
    g_free(naming);
}

struct frames *frames_new(void)
{
    struct frames *frames = g_new0(struct frames, 1);
    frames->distinct =
        g_hash_table_new_full(hash_frame, equal_frames, (GDestroyNotify)frame_unref, NULL);
    frames->remembered = g_hash_table_new_full(hash_raw, equal_raw, free_naming, NULL);
    frames->unknown = frame_new(&(struct frame){.kind = FRAME_JAVA});
    frames->only_unknown = g_ptr_array_new();
    g_ptr_array_add(frames->only_unknown, frames->unknown);
    return frames;
}

void frames_free(struct frames *frames)
{
    g_hash_table_unref(frames->remembered);
    g_hash_table_unref(frames->distinct);
    g_ptr_array_unref(frames->only_unknown);
    frame_unref(frames->unknown);
    g_free(frames);
}

/* Takes over the frame, and returns the one that stands for it. */
static struct frame *intern(struct frames *frames, struct frame *frame)
{
    struct frame *known =
        frame->function ? g_hash_table_lookup(frames->distinct, frame) : frames->unknown;
    if (!known && g_hash_table_size(frames->distinct) < MAX_DISTINCT) {
        g_hash_table_add(frames->distinct, frame);
        return frame;
    }
    frame_unref(frame);
    return known ? known : frames->unknown;
}

/* False if the frame is outside the code cache. */
static bool read_frames(const struct vm *vm, struct raw_frame raw, GPtrArray *named)
{
    uint8_t kind = raw.extra;
    if (kind == RAW_FRAME_INTERPRETED) {
        g_ptr_array_add(named, methods_name_interpreted(vm, raw.address, raw.extra >> 8));
        return true;
    }
    struct blob blob = code_find_blob(vm, raw.address);
    if (kind == RAW_FRAME_NATIVE && blob.kind != BLOB_METHOD)
        return blob.kind != BLOB_NONE;
    if (kind != RAW_FRAME_COMPILED || !blob.address || rules_guard(&blob) != raw.extra >> 8)
        g_ptr_array_add(named, frame_new(&(struct frame){.kind = FRAME_JAVA}));
    else if (blob.kind == BLOB_METHOD)
        scopes_name(vm, &blob, raw.address + 1, named);
    return true;
}

/* If a class has been unloaded since the walk, another Method may be at the same address by now.
 * A name that was the same before the walk was right in between. */
static bool was_so_at_walk(const struct vm *vm, const GPtrArray *named,
                           const struct naming *earlier, uint32_t epoch)
{
    return epoch_now(vm) == epoch ||
           (earlier && earlier->epoch < epoch && earlier->named->pdata[0] == named->pdata[0]);
}

const GPtrArray *frames_name(struct frames *frames, const struct vm *vm, struct raw_frame raw,
                             uint32_t epoch)
{
    bool is_interpreted = (uint8_t)raw.extra == RAW_FRAME_INTERPRETED;
    const struct naming *known = g_hash_table_lookup(frames->remembered, &raw);
    if (known && (!is_interpreted || known->epoch == epoch))
        return known->named;

    g_autoptr(GPtrArray) named = g_ptr_array_new();
    if (!read_frames(vm, raw, named))
        return NULL;
    for (guint i = 0; i < named->len; i++)
        named->pdata[i] = intern(frames, named->pdata[i]);
    if (is_interpreted && !was_so_at_walk(vm, named, known, epoch))
        return frames->only_unknown;

    if (g_hash_table_size(frames->remembered) >= MAX_REMEMBERED)
        g_hash_table_remove_all(frames->remembered);
    struct naming naming = {raw, g_steal_pointer(&named), epoch};
    g_hash_table_add(frames->remembered, g_memdup2(&naming, sizeof(naming)));
    return naming.named;
}
