/* The system calls that change a process's mappings. Catching them in the kernel sees raw system
 * calls, Go and static programs too, and needs no return probe on a function that a signal handler
 * may call. */

#include "code.h"
#include "cost.h"
#include "pending.h"

#include <linux/mman.h>

#define MAX_ERRNO 4095
#define ACCESSIBLE (PROT_READ | PROT_WRITE | PROT_EXEC)

static __always_inline __u64 page_up(__u64 size)
{
    return (size + settings.page_size - 1) & -settings.page_size;
}

static __always_inline struct mm_struct *current_mm(void)
{
    return bpf_get_current_task_btf()->mm;
}

/* The calls that load the sampler are ours, and not the program's. */
static __always_inline bool find_mapper(struct caller *caller)
{
    return find_caller(caller, WATCH_RANGES) &&
           caller->thread->tid != caller->process->loading_thread;
}

static __always_inline void send_range(const struct caller *caller, enum event_kind kind,
                                       __u64 address, __u64 size, bool accessible)
{
    send_memory(caller,
                (struct memory_event){event_from(caller, kind, accessible), address, size, 0});
}

/* A range that the call may give up is sent before another thread can be handed it. */
static __always_inline void enter_call(enum system_call number, const struct pt_regs *regs)
{
    struct caller caller;
    if (!find_mapper(&caller))
        return;
    struct system_call_arguments arguments = arch_system_call_arguments(regs);
    struct thread_state *thread = caller.thread;
    thread->in_system_call = true;
    thread->code_pages = current_mm()->exec_vm;
    thread->program_break = current_mm()->brk;

    __u64 start = arguments.at[0], size = 0;
    if (number == CALL_NUMBER_munmap ||
        (number == CALL_NUMBER_mremap && !(arguments.at[3] & MREMAP_DONTUNMAP))) {
        size = page_up(arguments.at[1]);
    } else if (number == CALL_NUMBER_brk && start && start < thread->program_break) {
        start = page_up(start);
        size = page_up(thread->program_break) - start;
    }
    thread->holds_range = size && start + size > start && start == page_up(start);
    if (thread->holds_range)
        send_range(&caller, EVENT_HOLD_RANGE, start, size, false);
}

/* What a call did that needs a stack. */
struct change {
    __u64 address, size;
    __u8 kind; /* EVENT_MAP, EVENT_MOVE_RANGE, or 0 for neither */
    bool accessible, populated;
};

static __always_inline void settle_range(const struct caller *caller, bool released)
{
    if (caller->thread->holds_range)
        send_address(caller, released ? EVENT_RELEASE_RANGE : EVENT_RESTORE_RANGE, 0, 0);
}

/* The kernel counts a process's pages of code, which spares us a search of its mappings. */
static __always_inline void note_lost_code(const struct caller *caller, __u64 start, __u64 size,
                                           __u64 pages_added)
{
    if (current_mm()->exec_vm < caller->thread->code_pages + pages_added)
        send_code_gone(caller->thread->slot, start, start + size);
}

SUBPROGRAM void note_new_code(const struct caller *caller, const struct file_code *range,
                              __u32 descriptor)
{
    struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
    struct file *file = NULL;
    if (descriptor >= table->max_fds ||
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + descriptor) || !file)
        return;
    send_code(caller->thread->slot, file, range);
    if (should_hold(caller->process))
        hold_process(caller->thread->slot, false);
}

static __always_inline struct change after_mmap(const struct caller *caller, const __u64 *arguments,
                                                __u64 address)
{
    __u64 size = page_up(arguments[1]), protection = arguments[2], flags = arguments[3];
    bool counts_as_code = (protection & (PROT_EXEC | PROT_WRITE)) == PROT_EXEC;
    if (flags & MAP_FIXED)
        note_lost_code(caller, address, size, counts_as_code ? size / settings.page_size : 0);
    if (protection & PROT_EXEC && !(flags & MAP_ANONYMOUS))
        note_new_code(
            caller, &(struct file_code){address, address + size, arguments[5], flags & MAP_SHARED},
            arguments[4]);
    return (struct change){address, size, EVENT_MAP, (protection & ACCESSIBLE) != 0,
                           (flags & (MAP_POPULATE | MAP_LOCKED)) != 0};
}

static __always_inline struct change after_mremap(const struct caller *caller,
                                                  const __u64 *arguments, __u64 address)
{
    __u64 size = page_up(arguments[2]);
    if (arguments[3] & MREMAP_FIXED)
        note_lost_code(caller, address, size, 0);
    return (struct change){address, size,
                           caller->thread->holds_range ? EVENT_MOVE_RANGE : EVENT_MAP, true, false};
}

static __always_inline struct change after_brk(const struct caller *caller, __u64 new_break)
{
    __u64 old_end = page_up(caller->thread->program_break), new_end = page_up(new_break);
    settle_range(caller, new_end < old_end);
    return (struct change){old_end, new_end - old_end, new_end > old_end ? EVENT_MAP : 0, true,
                           false};
}

static __always_inline struct change after_madvise(const struct caller *caller,
                                                   const __u64 *arguments)
{
    __u64 size = page_up(arguments[1]);
    int advice = (int)arguments[2];
    if (caller->process->watch & WATCH_PAGES &&
        (advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == MADV_REMOVE))
        send_range(caller, EVENT_DISCARD, arguments[0], size, false);
    return (struct change){arguments[0], size, 0, false,
                           advice == MADV_POPULATE_READ || advice == MADV_POPULATE_WRITE};
}

static __always_inline struct change after_call(const struct caller *caller,
                                                enum system_call number, const __u64 *arguments,
                                                __u64 result)
{
    bool entered = caller->thread->in_system_call;
    caller->thread->in_system_call = false;
    if (!entered) {
        /* Tracing began during the call, or its entry is of no interest. */
        caller->thread->holds_range = false;
        caller->thread->code_pages = 0;
    }
    if (result >= (__u64)-MAX_ERRNO) {
        settle_range(caller, false);
    } else if (number == CALL_NUMBER_mmap) {
        return after_mmap(caller, arguments, result);
    } else if (number == CALL_NUMBER_mremap) {
        return after_mremap(caller, arguments, result);
    } else if (number == CALL_NUMBER_madvise) {
        return after_madvise(caller, arguments);
    } else if (number == CALL_NUMBER_brk) {
        return entered ? after_brk(caller, result) : (struct change){0};
    } else if (number == CALL_NUMBER_munmap) {
        settle_range(caller, true);
        note_lost_code(caller, arguments[0], page_up(arguments[1]), 0);
    } else {
        send_range(caller, EVENT_PROTECT, arguments[0], page_up(arguments[1]),
                   arguments[2] & ACCESSIBLE);
    }
    return (struct change){0};
}

struct leaving {
    void *context;
    struct caller caller;
    struct change change;
    __u16 system_call; /* as in struct site_facts */
};

/* First the mapping, then the pages that the kernel filled in with no fault. */
static long send_change(__u32 pass, struct leaving *leaving)
{
    const struct caller *caller = &leaving->caller;
    const struct change *change = &leaving->change;
    bool pages = pass;
    if (pages ? !change->populated || !(caller->process->watch & WATCH_PAGES) : !change->kind)
        return 0;
    struct user_registers registers =
        arch_user_registers((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    struct site_facts facts = {.source = pages ? SOURCE_FAULT : SOURCE_MAPPING,
                               .in_allocator = is_inside_call(caller->thread, registers.sp, 0),
                               .system_call = leaving->system_call};
    __u64 site = find_site(caller, facts, registers, START_AT_INSTRUCTION, leaving->context);
    struct event_header event =
        event_from(caller, pages ? EVENT_TOUCH : change->kind, change->accessible);
    send_memory(caller, (struct memory_event){event, change->address, change->size, site});
    return 0;
}

static __always_inline void leave_call(void *context, enum system_call number,
                                       const struct pt_regs *regs, __u64 result)
{
    struct leaving leaving = {.context = context, .system_call = number + 1};
    if (!find_mapper(&leaving.caller))
        return;
    __u64 began = begin_hit(&leaving.caller);
    struct system_call_arguments arguments = arch_system_call_arguments(regs);
    leaving.change = after_call(&leaving.caller, number, arguments.at, result);
    if (leaving.change.kind || leaving.change.populated)
        bpf_loop(2, send_change, &leaving, 0);
    end_hit(&leaving.caller, began, TRAP_NONE);
}

/* Hooks on the calls' own functions cost other system calls nothing. */

#define ENTRY_HOOK(name)                                            \
    SEC("fentry/" SYSTEM_CALL_SYMBOL(name))                         \
    int BPF_PROG(function_enter_##name, const struct pt_regs *regs) \
    {                                                               \
        enter_call(CALL_NUMBER_##name, regs);                       \
        return 0;                                                   \
    }

#define EXIT_HOOK(name)                                                          \
    SEC("fexit/" SYSTEM_CALL_SYMBOL(name))                                       \
    int BPF_PROG(function_leave_##name, const struct pt_regs *regs, long result) \
    {                                                                            \
        leave_call(ctx, CALL_NUMBER_##name, regs, result);                       \
        return 0;                                                                \
    }

ENTRY_HOOK(mmap)
ENTRY_HOOK(munmap)
ENTRY_HOOK(mremap)
ENTRY_HOOK(brk)
EXIT_HOOK(mmap)
EXIT_HOOK(munmap)
EXIT_HOOK(mremap)
EXIT_HOOK(brk)
EXIT_HOOK(mprotect)
EXIT_HOOK(pkey_mprotect)
EXIT_HOOK(madvise)

/* Some kernels refuse those. These tracepoints run for every system call on the host. */

static __always_inline bool has_entry_hook(long number)
{
    return number == CALL_NUMBER_mmap || number == CALL_NUMBER_munmap ||
           number == CALL_NUMBER_mremap || number == CALL_NUMBER_brk;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(every_call_enter, const struct pt_regs *regs, long number)
{
    if (has_entry_hook(number) && !arch_in_compat_call(bpf_get_current_task_btf()))
        enter_call(number, regs);
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(every_call_leave, const struct pt_regs *regs, long result)
{
    long number = arch_system_call_number(regs);
    if ((has_entry_hook(number) || number == CALL_NUMBER_mprotect ||
         number == CALL_NUMBER_pkey_mprotect || number == CALL_NUMBER_madvise) &&
        !arch_in_compat_call(bpf_get_current_task_btf()))
        leave_call(ctx, number, regs, result);
    return 0;
}
