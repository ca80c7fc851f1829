#include "snapshot/naming.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

char *frame_describe(const struct frame *frame)
{
    g_autoptr(GString) text = g_string_new(frame->function);
    const char *module = frame->kind == FRAME_KERNEL ? "kernel" : frame->module;
    if (!frame->function) {
        g_string_printf(text, "%s%s0x%" PRIx64, module ? module : "", module ? "+" : "",
                        frame->address);
    } else if (frame->file && frame->line) {
        const char *slash = strrchr(frame->file, '/');
        g_string_append_printf(text, " (%s:%" PRIu32 ")", slash ? slash + 1 : frame->file,
                               frame->line);
    } else if (module) {
        g_string_append_printf(text, " (%s)", module);
    }
    return text_printable(text->str);
}

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return true;
    return false;
}

bool frame_is_plumbing(const struct frame *frame)
{
    static const char *const modules[] = {
        "libc.so", "libc.musl", "libpthread.so", "ld-linux", "ld-musl", "libstdc++", "libc++", NULL,
    };
    /* Templates and generics put these libraries' code inside the program itself. */
    static const char *const functions[] = {
        "std::",  "__gnu_cxx::", "operator new", "alloc::", "<alloc::",
        "core::", "<core::",     "__rust_",      "__rdl_",  NULL,
    };
    return frame->kind == FRAME_KERNEL || has_any_prefix(frame->module, modules) ||
           has_any_prefix(frame->function, functions) ||
           (frame->file &&
            (strstr(frame->file, "/include/c++/") || g_str_has_prefix(frame->file, "/rustc/")));
}

uint32_t backtrace_origin(const struct backtrace *backtrace)
{
    for (uint32_t i = 0; i < backtrace->depth; i++)
        if (!frame_is_plumbing(backtrace->frames[i]))
            return i;
    uint32_t first = 0;
    while (first < backtrace->depth && backtrace->frames[first]->kind == FRAME_KERNEL)
        first++;
    return first;
}

char *site_describe(const struct site *site)
{
    uint32_t origin = backtrace_origin(site->backtrace);
    if (origin < site->backtrace->depth)
        return frame_describe(site->backtrace->frames[origin]);
    return text_printable(site->category ? site->category : CATEGORY_UNKNOWN);
}

const char *site_noun(const struct site *site)
{
    static const char *const nouns[] = {
        [SITE_MALLOC] = "block",
        [SITE_MMAP] = "mapping",
        [SITE_PAGES] = "page",
    };
    return nouns[site->kind];
}

bool process_called_exec(const struct snapshot *snapshot, const struct process_snapshot *process)
{
    for (guint i = 0; process->exited && i < snapshot->processes->len; i++) {
        const struct process_snapshot *other = snapshot->processes->pdata[i];
        if (other->pid == process->pid && other->serial > process->serial)
            return true;
    }
    return false;
}

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const kinds[] = {
        [FRAME_NATIVE] = "native",
        [FRAME_KERNEL] = "kernel",
        [FRAME_JIT] = "jit",
        [FRAME_JAVA] = "java",
    };
    return kinds[kind];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const verdicts[] = {
        [VERDICT_UNKNOWN] = "unknown",
        [VERDICT_STEADY] = "steady",
        [VERDICT_GROWING] = "growing",
    };
    return verdicts[verdict];
}
