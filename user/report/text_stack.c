#include "report/text_stack.h"

#include "report/text_parts.h"
#include "snapshot/naming.h"

#include <inttypes.h>
#include <string.h>

#define INDENT "     "

struct pen {
    FILE *out;
    const struct backtrace *stack;
    uint32_t at, end;
};

/* A long name loses its middle, so that its file and line stay in view. */
static void write_frame(FILE *out, const struct frame *frame, bool whole)
{
    g_autofree char *text = frame_describe(frame);
    const int room = TEXT_WIDTH - (int)strlen(INDENT), tail = 36;
    long length = g_utf8_strlen(text, -1);
    if (whole || length <= room)
        fprintf(out, INDENT "%s", text);
    else
        fprintf(out, INDENT "%.*s...%s",
                (int)(g_utf8_offset_to_pointer(text, room - tail - 3) - text), text,
                g_utf8_offset_to_pointer(text, length - tail));
}

static bool is_nameless_in(const struct frame *frame, const char *module)
{
    return !frame->function && g_strcmp0(frame->module, module) == 0;
}

/* Nameless frames of one module share a line, unless the stack has nothing better to show. */
static void write_line(struct pen *pen)
{
    struct frame *const *frames = pen->stack->frames;
    const struct frame *first = frames[pen->at++];
    uint32_t next = pen->at;
    while (!first->function && next < pen->end && is_nameless_in(frames[next], first->module))
        next++;
    write_frame(pen->out, first, false);
    if (next > pen->at && next < pen->end) {
        fprintf(pen->out, " and %" PRIu32 " more there", next - pen->at);
        pen->at = next;
    }
    fputc('\n', pen->out);
}

static void write_lines(struct pen *pen, uint32_t count)
{
    while (count-- && pen->at < pen->end)
        write_line(pen);
}

static void skip_to(struct pen *pen, uint32_t index)
{
    /* A line that says "1 more" saves nothing. */
    if (index == pen->at + 1)
        write_line(pen);
    else if (index > pen->at)
        fprintf(pen->out, INDENT "... %" PRIu32 " more\n", index - pen->at);
    pen->at = MAX(pen->at, index);
}

/* However deep the native frames go, the Java callers are shown. */
static void write_callers(struct pen *pen, uint32_t lines)
{
    uint32_t java = pen->at;
    while (java < pen->end && pen->stack->frames[java]->kind != FRAME_JAVA)
        java++;
    if (java < pen->end) {
        write_lines(pen, MIN(2, java - pen->at));
        skip_to(pen, java);
    }
    write_lines(pen, lines);
    skip_to(pen, pen->end);
}

static void write_cut(FILE *out, const struct backtrace *stack)
{
    if (!stack->complete)
        fputs(stack->depth ? INDENT "(stack may be incomplete)\n" : INDENT "(no stack)\n", out);
}

static void write_brief(FILE *out, const struct backtrace *stack, uint32_t lines)
{
    uint32_t origin = backtrace_origin(stack), call = backtrace_library_call(stack);
    bool shows_callee = origin && stack->frames[origin - 1]->kind != FRAME_KERNEL;
    struct pen pen = {out, stack, origin - shows_callee, backtrace_own_depth(stack)};
    if (call < stack->depth && call > pen.at) {
        write_lines(&pen, MIN(lines / 3, call - pen.at));
        skip_to(&pen, call);
        lines -= lines / 3;
    }
    write_callers(&pen, lines);
}

static void write_brief_kernel(FILE *out, const struct backtrace *stack, uint32_t lines)
{
    struct pen pen = {out, stack, 0, backtrace_kernel_depth(stack)};
    write_lines(&pen, lines);
    skip_to(&pen, pen.end);
}

void text_write_stack(FILE *out, const struct site *site, bool whole, uint32_t frames)
{
    const struct backtrace *stack = site->backtrace;
    for (uint32_t i = 0; whole && i < stack->depth; i++) {
        write_frame(out, stack->frames[i], true);
        fputc('\n', out);
    }
    if (!whole && site->kind == SITE_KERNEL)
        write_brief_kernel(out, stack, frames / 2 + 1);
    if (!whole)
        write_brief(out, stack, frames);
    write_cut(out, stack);
}

void text_write_call(FILE *out, const struct site_sum *call, uint32_t frames)
{
    const struct backtrace *stack = call->site.backtrace;
    struct pen pen = {out, stack, backtrace_library_call(stack), backtrace_own_depth(stack)};
    write_frame(out, stack->frames[pen.at++], false);
    fprintf(out, ", at %u sites inside it\n", call->count);
    write_callers(&pen, frames - 1);
    write_cut(out, stack);
}
