/* What the probes need to know about x86-64. */
#pragma once

#include "vmlinux.h"
#include "walk_state.h"

#include <bpf/bpf_helpers.h>

#define SYSTEM_CALL_SYMBOL(name) "__x64_sys_" #name

enum system_call {
    CALL_NUMBER_mmap = 9,
    CALL_NUMBER_mprotect = 10,
    CALL_NUMBER_munmap = 11,
    CALL_NUMBER_brk = 12,
    CALL_NUMBER_mremap = 25,
    CALL_NUMBER_madvise = 28,
    CALL_NUMBER_pkey_mprotect = 329,
};

#define ZERO_FLAG 0x40
#define TS_COMPAT 0x2

struct user_registers {
    __u64 pc, sp, fp, bx;
};

static __always_inline struct user_registers arch_user_registers(const struct pt_regs *regs)
{
    return (struct user_registers){regs->ip, regs->sp, regs->bp, regs->bx};
}

static __always_inline __u64 arch_result(const struct pt_regs *regs)
{
    return regs->ax;
}

static __always_inline bool arch_compared_equal(const struct pt_regs *regs)
{
    return regs->flags & ZERO_FLAG;
}

/* The verifier allows no variable index into a probe's registers. The barriers keep the compiler
 * from turning the common cases back into one. */
static __always_inline __u64 arch_register(const struct pt_regs *regs, __u8 index)
{
    __u64 value;
    if (index == offsetof(struct pt_regs, di) / 8) {
        value = regs->di;
        barrier_var(value);
    } else if (index == offsetof(struct pt_regs, si) / 8) {
        value = regs->si;
        barrier_var(value);
    } else {
        __u64 word = 0;
        bpf_probe_read_kernel(&word, sizeof word, (const __u64 *)regs + index);
        value = word;
    }
    return value;
}

struct system_call_arguments {
    __u64 at[6];
};

/* They are still in place when the call returns. */
static __always_inline struct system_call_arguments
arch_system_call_arguments(const struct pt_regs *regs)
{
    return (struct system_call_arguments){
        {regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9}};
}

static __always_inline long arch_system_call_number(const struct pt_regs *regs)
{
    return (long)regs->orig_ax;
}

/* The 32-bit entry numbers its calls differently. */
static __always_inline bool arch_in_compat_call(const struct task_struct *task)
{
    return task->thread_info.status & TS_COMPAT;
}

static __always_inline __u64 arch_thread_pointer(const struct task_struct *task)
{
    return task->thread.fsbase;
}

static __always_inline bool arch_is_user_address(__u64 address)
{
    return (__s64)address >= 0;
}

static __always_inline void arch_begin_walk(struct walk *walk)
{
}

/* Clears the word after all earlier stores. */
static __always_inline void arch_release(__u32 *claimed)
{
    barrier();
    *claimed = 0;
}

/* Only a call that is still running has the trampoline in place of its return address. */
static __always_inline enum call_progress arch_call_progress(__u64 entry_sp, __u64 trampoline)
{
    __u64 return_address = 0;
    bpf_probe_read_user(&return_address, sizeof return_address, (void *)entry_sp);
    return return_address == trampoline ? CALL_RUNNING : CALL_ABANDONED;
}
