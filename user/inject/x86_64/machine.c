#include "inject/machine.h"

#include <cpuid.h>
#include <elf.h>
#include <linux/audit.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#define CALL_INSTRUCTION_SIZE 2
#define CODE_SEGMENT_64 0x33
#define NT_SHADOW_STACK 0x204

/* The standard layout of XSAVE, which ptrace and signal frames share. */
#define MAX_XSAVE_SIZE 32768
#define XSAVE_LEAF 0xd
#define XSAVE_SOFTWARE_BYTES 464 /* ptrace keeps the enabled features here */
#define XSAVE_FEATURES_IN_USE 512
#define XSAVE_LEAST_SIZE 576
#define LEGACY_FEATURES UINT64_C(3)
#define TILE_DATA (UINT64_C(1) << 18)

/* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS */
#define CONTEXT_FLAGS 7

struct saved_thread {
    pid_t thread;
    struct user_regs_struct registers;
    size_t xsave_size;
    char xsave[MAX_XSAVE_SIZE];
};

struct signal_frame {
    uint64_t return_address;
    uint64_t flags, link;
    stack_t alternate_stack;
    struct sigcontext context;
    uint64_t mask;
    siginfo_t unused;
} __attribute__((aligned(64)));

const struct machine *machine_get(void)
{
    static const struct machine machine = {
        .audit_arch = AUDIT_ARCH_X86_64,
        .call_and_return = {"\x0f\x05\xc3", 3},                 /* syscall; ret */
        .signal_return = {"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9}, /* mov $15, %rax; syscall */
    };
    return &machine;
}

bool machine_view(pid_t thread, struct thread_view *view)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &r) || r.cs != CODE_SEGMENT_64)
        return false;
    *view = (struct thread_view){r.rip,
                                 r.rsp,
                                 r.fs_base,
                                 {(long)r.orig_rax, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}},
                                 (long)r.rax};
    return true;
}

bool machine_set_result(pid_t thread, long result)
{
    return !ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rax), result);
}

bool machine_end_call(pid_t thread)
{
    return !ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, orig_rax), -1L);
}

struct saved_thread *machine_save(pid_t thread, GError **error)
{
    g_autofree struct saved_thread *saved = g_new0(struct saved_thread, 1);
    uint64_t shadow_stack;
    struct iovec xsave = {saved->xsave, sizeof saved->xsave};
    if (!ptrace(PTRACE_GETREGSET, thread, NT_SHADOW_STACK,
                &(struct iovec){&shadow_stack, sizeof shadow_stack})) {
        fail(error, "it has a shadow stack, which would not let its thread return to its work");
        return NULL;
    }
    if (ptrace(PTRACE_GETREGS, thread, NULL, &saved->registers) ||
        ptrace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &xsave)) {
        fail(error, "its registers cannot be read: %s", g_strerror(errno));
        return NULL;
    }
    saved->thread = thread;
    saved->xsave_size = xsave.iov_len;
    return g_steal_pointer(&saved);
}

/* System calls leave the other registers alone. */
bool machine_restore(const struct saved_thread *saved)
{
    return !ptrace(PTRACE_SETREGS, saved->thread, NULL, &saved->registers);
}

void machine_forget(struct saved_thread *saved)
{
    g_free(saved);
}

static uint32_t xsave_size_of(uint64_t features)
{
    uint32_t end = XSAVE_LEAST_SIZE, size, offset, unused;
    for (unsigned feature = 2; feature < 64; feature++) {
        if (features >> feature & 1 &&
            __get_cpuid_count(XSAVE_LEAF, feature, &size, &offset, &unused, &unused))
            end = MAX(end, offset + size);
    }
    return end;
}

/* The kernel takes no more than the thread's own state, which lacks AMX's tiles until it first uses
 * them. Kernels differ on which of the two sizes they look for the closing mark after. */
static void write_xsave(const struct saved_thread *saved, char *area)
{
    uint64_t enabled, in_use;
    memcpy(&enabled, saved->xsave + XSAVE_SOFTWARE_BYTES, sizeof enabled);
    memcpy(&in_use, saved->xsave + XSAVE_FEATURES_IN_USE, sizeof in_use);
    uint32_t size = MIN(xsave_size_of((enabled & ~TILE_DATA) | in_use), saved->xsave_size);
    uint32_t mark = FP_XSTATE_MAGIC2;
    struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1,
                                     .extended_size = size + sizeof mark,
                                     .xstate_bv = in_use | LEGACY_FEATURES,
                                     .xstate_size = size};
    memcpy(area, saved->xsave, size);
    memcpy(area + XSAVE_SOFTWARE_BYTES, &software, sizeof software);
    memcpy(area + size, &mark, sizeof mark);
    memcpy(area + saved->xsave_size, &mark, sizeof mark);
}

/* The kernel restarts no call after a signal's return, so the frame must make it again. */
static struct sigcontext context_of(struct user_regs_struct r)
{
    long cause = -(long)r.rax;
    if ((long)r.orig_rax >= 0 && cause >= ERESTARTSYS && cause <= ERESTART_RESTARTBLOCK) {
        r.rax = r.orig_rax;
        r.rip -= CALL_INSTRUCTION_SIZE;
    }
    return (struct sigcontext){r.r8,  r.r9,  r.r10, r.r11,    r.r12, r.r13,         r.r14,
                               r.r15, r.rdi, r.rsi, r.rbp,    r.rbx, r.rdx,         r.rax,
                               r.rcx, r.rsp, r.rip, r.eflags, r.cs,  .__pad0 = r.ss};
}

GBytes *machine_signal_frame(const struct saved_thread *saved, uint64_t mask,
                             uint64_t signal_return, uint64_t *address)
{
    size_t size = sizeof(struct signal_frame) + saved->xsave_size + FP_XSTATE_MAGIC2_SIZE;
    *address = (*address - size) & -__alignof__(struct signal_frame);
    struct signal_frame frame = {
        .return_address = signal_return,
        .flags = CONTEXT_FLAGS,
        /* The kernel ignores an invalid one, and so keeps the thread's own. */
        .alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
        .context = context_of(saved->registers),
        .mask = mask,
    };
    frame.context.__fpstate_word = *address + sizeof frame;
    char *bytes = g_malloc0(size);
    memcpy(bytes, &frame, sizeof frame);
    write_xsave(saved, bytes + sizeof frame);
    return g_bytes_new_take(bytes, size);
}

bool machine_prepare_call(const struct saved_thread *saved, uint64_t call_and_return,
                          uint64_t signal_return G_GNUC_UNUSED, uint64_t frame,
                          const struct system_call *call)
{
    struct user_regs_struct r = saved->registers;
    r.rip = call_and_return;
    r.rsp = frame;
    r.orig_rax = -1;
    r.rax = call->number;
    r.rdi = call->arguments[0];
    r.rsi = call->arguments[1];
    r.rdx = call->arguments[2];
    r.r10 = call->arguments[3];
    r.r8 = call->arguments[4];
    r.r9 = call->arguments[5];
    return !ptrace(PTRACE_SETREGS, saved->thread, NULL, &r);
}
