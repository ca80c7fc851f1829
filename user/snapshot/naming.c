#include "snapshot/naming.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

/* How many frames out a name still says something about a frame that has none. */
#define NEAR_NAME 5

char *frame_describe(const struct frame *frame)
{
    g_autoptr(GString) text = g_string_new(frame->function);
    const char *module = frame->kind == FRAME_KERNEL && !frame->module ? "kernel" : frame->module;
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

bool has_any_prefix(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++)
        if (g_str_has_prefix(text, *prefixes))
            return true;
    return false;
}

uint32_t backtrace_kernel_depth(const struct backtrace *backtrace)
{
    uint32_t depth = 0;
    while (depth < backtrace->depth && backtrace->frames[depth]->kind == FRAME_KERNEL)
        depth++;
    return depth;
}

bool frame_is_plumbing(const struct frame *frame)
{
    static const char *const modules[] = {
        "libc.so", "libc.musl",   "libpthread.so", "ld-linux",    "ld-musl", "libstdc++",
        "libc++",  "libjemalloc", "libtcmalloc",   "libmimalloc", NULL,
    };
    /* Templates and generics put these libraries' code inside the program itself. */
    static const char *const functions[] = {
        "std::",  "__gnu_cxx::", "operator new", "alloc::", "<alloc::",
        "core::", "<core::",     "__rust_",      "__rdl_",  NULL,
    };
    static const char *const in_jvm[] = {"os::", "AllocateHeap", "ReallocateHeap", NULL};
    if (g_strcmp0(frame->module, "libjvm.so") == 0)
        return has_any_prefix(frame->function, in_jvm);
    return frame->kind == FRAME_KERNEL || has_any_prefix(frame->module, modules) ||
           has_any_prefix(frame->function, functions) ||
           (frame->file &&
            (strstr(frame->file, "/include/c++/") || g_str_has_prefix(frame->file, "/rustc/")));
}

bool frame_same_function(const struct frame *a, const struct frame *b)
{
    return a->function && g_strcmp0(a->function, b->function) == 0 &&
           g_strcmp0(a->module, b->module) == 0;
}

bool frame_same_place(const struct frame *a, const struct frame *b)
{
    return a == b ||
           (a->address == b->address && a->line == b->line &&
            g_strcmp0(a->function, b->function) == 0 && g_strcmp0(a->module, b->module) == 0);
}

static bool contains_any(const char *text, const char *const *words)
{
    for (; text && *words; words++)
        if (strcasestr(text, *words))
            return true;
    return false;
}

/* Nearly every large program has one: zmalloc, sqlite3Malloc, PyMem_RawRealloc. */
static bool is_malloc_wrapper(const struct frame *frame)
{
    static const char *const words[] = {"malloc", "calloc", "realloc", "zalloc", NULL};
    return frame->kind == FRAME_NATIVE && contains_any(frame->function, words) &&
           !strcasestr(frame->function, "prealloc") && !strchr(frame->function, '<');
}

static uint32_t past_wrappers(const struct backtrace *backtrace, uint32_t first)
{
    uint32_t origin = first;
    for (uint32_t i = first; i + 1 < backtrace->depth; i++) {
        const struct frame *frame = backtrace->frames[i];
        if (frame_is_plumbing(backtrace->frames[i + 1]))
            break;
        if (is_malloc_wrapper(frame))
            origin = i + 1;
        else if (frame->function || i > origin + 1)
            break;
    }
    return origin;
}

uint32_t backtrace_origin(const struct backtrace *backtrace)
{
    for (uint32_t i = 0; i < backtrace->depth; i++)
        if (!frame_is_plumbing(backtrace->frames[i]))
            return past_wrappers(backtrace, i);
    return backtrace_kernel_depth(backtrace);
}

uint32_t backtrace_own_depth(const struct backtrace *backtrace)
{
    uint32_t least = backtrace_origin(backtrace) + 1, end = backtrace->depth;
    /* Only _start calls the C library from the outermost frame, and it may have no name. */
    if (end > least && (g_strcmp0(backtrace->frames[end - 1]->function, "_start") == 0 ||
                        (backtrace->complete && !backtrace->frames[end - 1]->function &&
                         frame_is_plumbing(backtrace->frames[end - 2]))))
        end--;
    while (backtrace->complete && end > least && frame_is_plumbing(backtrace->frames[end - 1]))
        end--;
    return end;
}

uint32_t backtrace_library_call(const struct backtrace *backtrace)
{
    /* A library that is entered like this holds the program itself. */
    static const char *const beginnings[] = {"main", "start", NULL};
    uint32_t call = backtrace_origin(backtrace), end = backtrace_own_depth(backtrace);
    const struct frame *origin = call < end ? backtrace->frames[call] : NULL;
    if (!origin || origin->line || !origin->module || !strstr(origin->module, ".so"))
        return backtrace->depth;
    while (call + 1 < end && g_strcmp0(backtrace->frames[call + 1]->module, origin->module) == 0)
        call++;
    const char *function = backtrace->frames[call]->function;
    return call + 1 < end && function && !contains_any(function, beginnings) ? call
                                                                             : backtrace->depth;
}

static uint32_t named_index(const struct backtrace *backtrace)
{
    uint32_t call = backtrace_library_call(backtrace);
    return call < backtrace->depth ? call : backtrace_origin(backtrace);
}

static bool is_users_line(const struct frame *frame)
{
    static const char *const jdk[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL};
    if (frame->kind == FRAME_JAVA)
        return !has_any_prefix(frame->function, jdk);
    return frame->line && !frame_is_plumbing(frame);
}

const struct frame *backtrace_known_caller(const struct backtrace *backtrace)
{
    uint32_t named = named_index(backtrace), end = backtrace_own_depth(backtrace);
    for (uint32_t i = named; i < end; i++)
        if (is_users_line(backtrace->frames[i]))
            return i == named ? NULL : backtrace->frames[i];
    return NULL;
}

/* "pipe_write (kernel) for main (server.c:12)" */
static char *describe_kernel_site(const struct backtrace *backtrace)
{
    g_autofree char *inner = frame_describe(backtrace->frames[0]);
    uint32_t origin = backtrace_origin(backtrace);
    g_autofree char *outer =
        origin < backtrace->depth ? frame_describe(backtrace->frames[origin]) : NULL;
    return g_strjoin(" for ", inner, outer, NULL);
}

char *site_describe(const struct site *site)
{
    if (site->kind == SITE_KERNEL && backtrace_kernel_depth(site->backtrace))
        return describe_kernel_site(site->backtrace);
    const struct backtrace *backtrace = site->backtrace;
    uint32_t named = named_index(backtrace);
    if (named == backtrace->depth)
        return text_printable(site->category ? site->category : CATEGORY_UNKNOWN);
    g_autofree char *place = frame_describe(backtrace->frames[named]);
    uint32_t near = named, end = MIN(backtrace_own_depth(backtrace), named + NEAR_NAME);
    while (near < end && !backtrace->frames[near]->function)
        near++;
    if (near == named || near == end)
        return g_steal_pointer(&place);
    g_autofree char *caller = text_printable(backtrace->frames[near]->function);
    return g_strconcat(place, " under ", caller, NULL);
}

const char *site_noun(const struct site *site)
{
    static const char *const nouns[] = {
        [SITE_MALLOC] = "block",
        [SITE_MMAP] = "mapping",
        [SITE_PAGES] = "page",
        [SITE_KERNEL] = "block",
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
