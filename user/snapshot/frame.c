#include "snapshot/frame.h"

/* Thousands of frames name the same few modules and files. */
static const char *intern(const char *text)
{
    return text ? g_ref_string_new_intern(text) : NULL;
}

static void release(const char *text)
{
    if (text)
        g_ref_string_release((char *)text);
}

struct frame *frame_new(const struct frame *fields)
{
    struct frame *frame = g_atomic_rc_box_dup(sizeof *fields, (struct frame *)fields);
    frame->function = intern(fields->function);
    frame->module = intern(fields->module);
    frame->module_path = intern(fields->module_path);
    frame->build_id = intern(fields->build_id);
    frame->file = intern(fields->file);
    return frame;
}

struct frame *frame_ref(struct frame *frame)
{
    return g_atomic_rc_box_acquire(frame);
}

static void frame_clear(void *data)
{
    struct frame *frame = data;
    release(frame->function);
    release(frame->module);
    release(frame->module_path);
    release(frame->build_id);
    release(frame->file);
}

void frame_unref(struct frame *frame)
{
    g_atomic_rc_box_release_full(frame, frame_clear);
}

struct backtrace *backtrace_new(struct frame *const *frames, uint32_t depth, bool complete)
{
    struct backtrace *backtrace =
        g_atomic_rc_box_alloc(sizeof *backtrace + depth * sizeof(struct frame *));
    backtrace->complete = complete;
    backtrace->depth = depth;
    for (uint32_t i = 0; i < depth; i++)
        backtrace->frames[i] = frame_ref(frames[i]);
    return backtrace;
}

struct backtrace *backtrace_ref(struct backtrace *backtrace)
{
    return g_atomic_rc_box_acquire(backtrace);
}

static void backtrace_clear(void *data)
{
    struct backtrace *backtrace = data;
    for (uint32_t i = 0; i < backtrace->depth; i++)
        frame_unref(backtrace->frames[i]);
}

void backtrace_unref(struct backtrace *backtrace)
{
    g_atomic_rc_box_release_full(backtrace, backtrace_clear);
}
