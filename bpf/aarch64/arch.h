/* What the probes need to know about arm64. x86_64/arch.h says what each function is for. */
#pragma once

#include "vmlinux.h"
#include "walk_state.h"

#include <bpf/bpf_helpers.h>

#define SYSTEM_CALL_SYMBOL(name) "__arm64_sys_" #name

enum system_call {
    CALL_NUMBER_brk = 214,
    CALL_NUMBER_munmap = 215,
    CALL_NUMBER_mremap = 216,
    CALL_NUMBER_mmap = 222,
    CALL_NUMBER_mprotect = 226,
    CALL_NUMBER_madvise = 233,
    CALL_NUMBER_pkey_mprotect = 288,
};

#define ZERO_FLAG (1 << 30)
#define TIF_32BIT (1 << 22)
/* The top byte of an address may be a tag, so this bit tells the kernel's from the user's. */
#define KERNEL_ADDRESS_BIT (1ULL << 55)
#define MAX_NESTED_FRAMES 64

struct user_registers {
    __u64 pc, sp, fp, bx;
};

static __always_inline struct user_registers arch_user_registers(const struct pt_regs *regs)
{
    return (struct user_registers){regs->pc, regs->sp, regs->regs[29], regs->regs[30]};
}

static __always_inline __u64 arch_result(const struct pt_regs *regs)
{
    return regs->regs[0];
}

static __always_inline bool arch_compared_equal(const struct pt_regs *regs)
{
    return regs->pstate & ZERO_FLAG;
}

static __always_inline __u64 arch_register(const struct pt_regs *regs, __u8 index)
{
    __u64 value;
    if (index == 0) {
        value = regs->regs[0];
        barrier_var(value);
    } else {
        __u64 word = 0;
        bpf_probe_read_kernel(&word, sizeof word, regs->regs + index);
        value = word;
    }
    return value;
}

struct system_call_arguments {
    __u64 at[6];
};

/* The result replaces x0. */
static __always_inline struct system_call_arguments
arch_system_call_arguments(const struct pt_regs *regs)
{
    return (struct system_call_arguments){
        {regs->orig_x0, regs->regs[1], regs->regs[2], regs->regs[3], regs->regs[4], regs->regs[5]}};
}

static __always_inline long arch_system_call_number(const struct pt_regs *regs)
{
    return regs->syscallno;
}

static __always_inline bool arch_in_compat_call(const struct task_struct *task)
{
    return task->thread_info.flags & TIF_32BIT;
}

static __always_inline __u64 arch_thread_pointer(const struct task_struct *task)
{
    return task->thread.uw.tp_value;
}

static __always_inline bool arch_is_user_address(__u64 address)
{
    return !(address & KERNEL_ADDRESS_BIT);
}

/* A kernel gives addresses 36 to 48 bits, and puts the main stack at their top. */
static __always_inline __u64 address_mask(void)
{
    __u64 mask = bpf_get_current_task_btf()->mm->start_stack | 0xffffffff;
    for (int shift = 1; shift < 32; shift *= 2)
        mask |= mask >> shift;
    return mask;
}

/* With 52-bit addresses the trampoline lies above the stack, so it is compared under the mask too.
 */
static __always_inline void arch_begin_walk(struct walk *walk)
{
    walk->arch = (struct arch_walk){.address_mask = address_mask()};
    walk->trampoline &= walk->arch.address_mask;
}

static __always_inline void arch_release(__u32 *claimed)
{
    __sync_lock_test_and_set(claimed, 0);
}

struct record_search {
    __u64 fp, return_address; /* a frame record */
    __u64 entry_sp, trampoline, mask;
};

static long follow_record(__u32 index, struct record_search *search)
{
    return (search->return_address & search->mask) == search->trampoline ||
           search->fp >= search->entry_sp ||
           bpf_probe_read_user(search, 2 * sizeof(__u64), (void *)search->fp);
}

/* Where the function has put its return address is known only if it keeps a frame record. */
static __always_inline enum call_progress arch_call_progress(__u64 entry_sp, __u64 trampoline)
{
    struct user_registers now =
        arch_user_registers((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    __u64 mask = address_mask();
    struct record_search search = {now.fp, now.bx, entry_sp, trampoline & mask, mask};
    bpf_loop(MAX_NESTED_FRAMES, follow_record, &search, 0);
    return (search.return_address & search.mask) == search.trampoline ? CALL_RUNNING
                                                                      : CALL_IN_DOUBT;
}
