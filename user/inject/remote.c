#include "inject/remote.h"

#include "inject/seccomp.h"
#include "target/files.h"

#include <fcntl.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <unistd.h>

#define MAX_LIBRARY_CODE (16 << 20)
#define MAX_TEXT 64
#define MAX_FRAME (16 << 10) /* the text included; with AMX a frame has 11 KB */
/* From Linux 6.4. */
#define GET_SYSCALL_USER_DISPATCH_CONFIG 0x4211

static bool is_c_library(const struct library *library)
{
    const char *name = library->module ? module_name(library->module) : "";
    return g_str_has_prefix(name, "libc.") || g_str_has_prefix(name, "ld-");
}

static bool is_at(struct target *target, uint64_t address, struct byte_pattern pattern)
{
    g_autofree char *actual = g_malloc(pattern.size);
    return target_read_memory(target, address, actual, pattern.size) &&
           !memcmp(actual, pattern.bytes, pattern.size);
}

/* Memory is what counts, since a debugger's breakpoint may lie on the file's instruction. */
static void find_pattern(struct target *target, const struct mapping *mapping, const char *code,
                         struct byte_pattern pattern, uint64_t *found)
{
    const char *end = code + (mapping->end - mapping->start);
    for (const char *at = code; !*found && (at = memmem(at, end - at, pattern.bytes, pattern.size));
         at++) {
        uint64_t address = mapping->start + (at - code);
        if (is_at(target, address, pattern))
            *found = address;
    }
}

/* Searching the file leaves the process's pages where they are. */
static void search_library(struct gadgets *gadgets, const struct linkage *linkage,
                           const struct library *library)
{
    for (guint i = 0; i < linkage->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(linkage->mappings, struct mapping, i);
        size_t size = mapping->end - mapping->start;
        if (mapping->inode != library->inode || !(mapping->protection & PROT_EXEC) ||
            mapping->start < library->bias || mapping->start > library->dynamic ||
            size > MAX_LIBRARY_CODE)
            continue;
        g_autofree char *code = g_malloc0(size);
        if (pread(module_fd(library->module), code, size, (off_t)mapping->offset) <= 0)
            continue;
        find_pattern(linkage->target, mapping, code, machine_get()->call_and_return,
                     &gadgets->call_and_return);
        find_pattern(linkage->target, mapping, code, machine_get()->signal_return,
                     &gadgets->signal_return);
    }
}

bool gadgets_find(struct gadgets *gadgets, const struct linkage *linkage, GError **error)
{
    *gadgets = (struct gadgets){0};
    for (guint i = 0; i < linkage->libraries->len; i++) {
        const struct library *library = &g_array_index(linkage->libraries, struct library, i);
        if (is_c_library(library))
            search_library(gadgets, linkage, library);
        if (gadgets->call_and_return && gadgets->signal_return)
            return true;
    }
    return fail(error, "its C library lacks the instructions that loading needs");
}

int remote_open_memory(struct target *target)
{
    autoclose int readable = target_open_proc(target, "mem");
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", readable);
    return readable < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
}

static bool is_untouched(struct target *target, uint64_t start, uint64_t end)
{
    const uint64_t present_or_swapped = UINT64_C(3) << 62;
    autoclose int pagemap = target_open_proc(target, "pagemap");
    for (uint64_t page = start / getpagesize(), entry; page * getpagesize() < end; page++) {
        if (pread(pagemap, &entry, sizeof entry, (off_t)(page * sizeof entry)) != sizeof entry ||
            entry & present_or_swapped)
            return false;
    }
    return true;
}

/* Returns the top of MAX_FRAME bytes that hold nothing, or 0. Just below sp may lie live data, if
 * that is a coroutine's stack inside the thread's, so only pages that were never touched will do.
 * A thread's own stack has a guard below it and the thread's descriptor above, and the main
 * thread's grows as needed. */
static uint64_t find_room(struct target *target, const GArray *mappings,
                          const struct thread_view *view)
{
    const struct mapping *stack = maps_find(mappings, view->sp);
    if (!stack)
        return 0;
    bool grows = g_str_equal(stack->path, "[stack]");
    const struct mapping *guard = maps_find(mappings, stack->start - 1);
    if (!grows && !(guard && guard->protection == PROT_NONE && view->thread_pointer > view->sp &&
                    view->thread_pointer < stack->end))
        return 0;
    /* Half way down leaves room for a signal's handler, should we die before they are blocked. */
    uint64_t top = stack->start + (view->sp - stack->start) / 2;
    if (top - stack->start >= MAX_FRAME && is_untouched(target, top - MAX_FRAME, top))
        return top;
    return grows ? stack->start : 0;
}

/* Running elsewhere would keep the kernel from aborting the sequence. */
static bool is_in_restartable_sequence(const struct remote *remote, uint64_t pc)
{
    struct __ptrace_rseq_configuration area = {0};
    struct rseq rseq;
    struct rseq_cs section;
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, remote->waiter.thread, sizeof area, &area);
    return area.rseq_abi_pointer &&
           target_read_memory(remote->target, area.rseq_abi_pointer, &rseq, sizeof rseq) &&
           rseq.rseq_cs &&
           target_read_memory(remote->target, rseq.rseq_cs, &section, sizeof section) &&
           pc - section.start_ip < section.post_commit_offset;
}

static bool emulates_system_calls(pid_t thread)
{
    struct {
        uint64_t mode, selector, offset, length;
    } dispatch = {0};
    ptrace(GET_SYSCALL_USER_DISPATCH_CONFIG, thread, sizeof dispatch, &dispatch);
    return dispatch.mode;
}

static bool is_code(const struct remote *remote, const GArray *mappings, uint64_t address,
                    struct byte_pattern pattern)
{
    const struct mapping *mapping = maps_find(mappings, address);
    return mapping && mapping->protection & PROT_EXEC && is_at(remote->target, address, pattern);
}

enum outcome remote_begin(struct remote *remote, const char *text, uint64_t *text_address,
                          GError **error)
{
    pid_t thread = remote->waiter.thread;
    g_autoptr(GArray) mappings = maps_read(remote->target, NULL);
    if (!mappings ||
        !is_code(remote, mappings, remote->gadgets.call_and_return,
                 machine_get()->call_and_return) ||
        !is_code(remote, mappings, remote->gadgets.signal_return, machine_get()->signal_return))
        return refuse(error, "it has started another program meanwhile");
    struct thread_view view;
    if (!machine_view(thread, &view) ||
        ptrace(PTRACE_GETSIGMASK, thread, sizeof remote->mask, &remote->mask) ||
        is_in_restartable_sequence(remote, view.pc) || emulates_system_calls(thread))
        return postpone(error, "none of its threads stops where it could make a system call");
    if (!(remote->saved = machine_save(thread, error)))
        return OUTCOME_REFUSED;
    uint64_t top = remote->frame = find_room(remote->target, mappings, &view);
    g_autoptr(GBytes) frame = machine_signal_frame(remote->saved, remote->mask,
                                                   remote->gadgets.signal_return, &remote->frame);
    *text_address = remote->frame - MAX_TEXT;
    if (!top || top - *text_address > MAX_FRAME)
        return postpone(error,
                        "none of its threads stops on a stack of its own with room to spare");

    autoclose int memory = remote_open_memory(remote->target);
    ssize_t size = (ssize_t)g_bytes_get_size(frame), text_size = (ssize_t)strlen(text) + 1;
    if (pwrite(memory, g_bytes_get_data(frame, NULL), size, (off_t)remote->frame) != size ||
        pwrite(memory, text, text_size, (off_t)*text_address) != text_size)
        return postpone(error, "its stack cannot be written: %s", g_strerror(errno));
    return OUTCOME_DONE;
}

bool remote_may_call(const struct remote *remote, struct system_call call)
{
    return !remote->waiter.seccomp ||
           seccomp_allows(remote->waiter.thread, &call, remote->gadgets.call_and_return + 2);
}

/* The mask changes only while the registers lead to the frame, which would restore it. */
long remote_call(struct remote *remote, struct system_call call)
{
    pid_t thread = remote->waiter.thread;
    if (remote->lost)
        return -ESRCH;
    if (!remote_may_call(remote, call))
        return -EPERM;
    remote->diverted = true;
    struct thread_view view;
    remote->lost = !machine_prepare_call(remote->saved, remote->gadgets.call_and_return,
                                         remote->gadgets.signal_return, remote->frame, &call) ||
                   ptrace(PTRACE_SETSIGMASK, thread, sizeof(uint64_t), &(uint64_t){UINT64_MAX}) ||
                   !hold_step(thread) || !hold_step(thread) || !machine_view(thread, &view);
    return remote->lost ? -ESRCH : view.result;
}

void remote_end(struct remote *remote)
{
    pid_t thread = remote->waiter.thread;
    if (remote->diverted && !remote->lost && hold_again(thread) &&
        !ptrace(PTRACE_SETSIGMASK, thread, sizeof remote->mask, &remote->mask))
        machine_restore(remote->saved);
    g_clear_pointer(&remote->saved, machine_forget);
}
