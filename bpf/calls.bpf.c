/* Calls into allocators. A free is sent at its entry and an allocation at its return, so the order
 * of the ring is enough to match them, however the threads interleave. */

#include "calls.h"
#include "code.h"
#include "cost.h"
#include "hotspot_calls.h"
#include "pending.h"
#include "sampler_calls.h"
#include "samples.h"

/* A product that wrapped to 0 would make a failed reallocarray look like a free. */
static __always_inline __u64 saturating_product(__u64 size, __u64 count)
{
    __u64 product = size * count;
    barrier_var(product);
    return (size | count) >> 32 && count && product / count != size ? ~0ULL : product;
}

static __always_inline bool resizes(__u8 kind)
{
    return kind == CALL_REALLOCATE || kind == CALL_REALLOCATE_OR_FREE || kind == CALL_RESIZE;
}

static __always_inline void send_free(const struct caller *caller, __u8 heap, __u64 block)
{
    if (forget_sample(caller, heap, block))
        send_address(caller, EVENT_FREE, heap, block);
}

/* An outer call may have taken the block off the list of samples already. */
static __always_inline bool hold_block(const struct caller *caller, __u8 heap, __u64 block)
{
    if (!forget_sample(caller, heap, block) && block != caller->thread->held_sample)
        return false;
    caller->thread->held_sample = block;
    send_address(caller, EVENT_HOLD_BLOCK, heap, block);
    return true;
}

static __always_inline void begin_call(const struct caller *caller, const struct pt_regs *regs,
                                       struct call_probe probe, __u64 sp, __u64 pointer)
{
    struct thread_state *thread = caller->thread;
    __u64 size = arch_register(regs, probe.size);
    if (probe.count != OPERAND_NONE)
        size = saturating_product(size, arch_register(regs, probe.count));

    /* An earlier call at the same place has thrown, or has jumped here to have its work done. */
    forget_calls_below(thread, sp + 1);
    /* Calls that an exception passed through can pile up; the newest is the one to give way. */
    if (thread->depth < MAX_PENDING)
        thread->depth++;
    struct pending_call *call = innermost_call(thread);
    if (!call)
        return;
    *call = (struct pending_call){.sp = sp,
                                  .pointer = pointer,
                                  .size = size,
                                  .kind = probe.kind,
                                  .heap = probe.heap,
                                  .allocator = probe.allocator,
                                  .has_return_probe = probe.has_return_probe};
    if (resizes(probe.kind) && pointer)
        call->holds_block = hold_block(caller, probe.heap, pointer);
}

/* The block that a call gave its caller, or 0. */
static __always_inline __u64 block_from(const struct pending_call *call, __u64 result)
{
    if (call->kind == CALL_RESIZE)
        return result >= call->size ? call->pointer : 0;
    if (call->kind != CALL_ALLOCATE_INTO)
        return result;
    __u64 block = 0;
    if ((int)result == 0)
        bpf_probe_read_user(&block, sizeof block, (void *)call->pointer);
    return block;
}

/* Settles all that needs no stack. Returns whether the block is still to be sent. */
static __always_inline bool settle_call(const struct caller *caller,
                                        const struct pending_call *call, __u64 block)
{
    bool wanted = block && block != call->inner_block && call->size >= settings.min_size &&
                  call->size <= settings.max_size;
    /* An aligned block, cut out of a larger one that an inner call reported. */
    if (wanted && block - call->inner_block < call->inner_size)
        send_free(caller, call->heap, call->inner_block);
    wanted = wanted && is_chosen(caller->thread, call->size);
    if (wanted && settings.sample_bytes)
        remember_sample(caller, call->heap, block);
    if (call->holds_block)
        caller->thread->held_sample = 0;
    if (!wanted && call->holds_block) {
        bool freed = block || call->kind == CALL_REALLOCATE_OR_FREE ||
                     (call->kind == CALL_REALLOCATE && !call->size);
        if (!freed)
            remember_sample(caller, call->heap, call->pointer);
        send_address(caller, freed ? EVENT_RELEASE_BLOCK : EVENT_RESTORE_BLOCK, call->heap, 0);
    }

    struct pending_call *outer = innermost_call(caller->thread);
    if (outer && outer->heap == call->heap) {
        outer->inner_block = block;
        outer->inner_size = call->size;
    }
    return wanted;
}

static __always_inline void end_call(const struct caller *caller, const struct pt_regs *regs,
                                     __u64 entry_sp, __u64 result, enum walk_start start)
{
    struct thread_state *thread = caller->thread;
    forget_calls_below(thread, entry_sp);
    const struct pending_call *call = innermost_call(thread);
    if (!call || call->sp != entry_sp || call->has_return_probe != (start == START_AFTER_CALL))
        return;
    thread->depth--;
    __u8 tag = thread->tag;
    thread->tag = 0;

    __u64 block = block_from(call, result);
    if (!settle_call(caller, call, block))
        return;
    struct site_facts facts = {
        .source = SOURCE_CALL, .heap = call->heap, .allocator = call->allocator, .tag = tag};
    __u64 site = find_site(caller, facts, arch_user_registers(regs), start, NULL);
    enum event_kind kind = call->holds_block ? EVENT_REALLOCATE : EVENT_ALLOCATE;
    send_memory(caller, (struct memory_event){event_from(caller, kind, call->heap), block,
                                              call->size, site});
}

static __always_inline void on_call(const struct caller *caller, const struct pt_regs *regs,
                                    struct call_probe probe)
{
    if (probe.condition != WHEN_ALWAYS &&
        arch_compared_equal(regs) != (probe.condition == WHEN_EQUAL))
        return;

    __u64 sp = arch_user_registers(regs).sp;
    __u64 pointer = probe.pointer == OPERAND_NONE ? 0 : arch_register(regs, probe.pointer);
    if (probe.kind > CALL_EXIT)
        hotspot_call(caller, probe.kind, pointer);
    else if (probe.kind == CALL_SAMPLER)
        sampler_call(caller, regs, probe, pointer);
    else if (probe.kind == CALL_RESULT)
        end_call(caller, regs, sp, pointer, START_AT_RETURN);
    else if (caller->thread->depth && is_inside_call(caller->thread, sp, probe.heap))
        return;
    else if (probe.kind != CALL_FREE)
        begin_call(caller, regs, probe, sp, pointer);
    else if (pointer)
        send_free(caller, probe.heap, pointer);
}

static __always_inline int on_probe(struct pt_regs *regs)
{
    union {
        __u64 cookie;
        struct call_probe probe;
    } as = {bpf_get_attach_cookie(regs)};
    struct caller caller;
    if (as.probe.kind >= CALL_KINDS || !find_caller(&caller, WATCH_CALLS))
        return 0;
    if (as.probe.kind == CALL_LINKER) {
        /* It is the last chance to load the sampler before any constructor runs. */
        if (caller.process->awaits_sampler && should_hold(caller.process))
            hold_process(caller.thread->slot, false);
        return 0;
    }
    if (as.probe.kind == CALL_EXIT) {
        /* Its memory can be read once more before it is gone. */
        if (should_hold(caller.process))
            hold_process(caller.thread->slot, true);
        return 0;
    }
    __u64 began = begin_hit(&caller);
    on_call(&caller, regs, as.probe);
    end_hit(&caller, began, as.probe.is_stepped ? TRAP_STEPPED : TRAP_EMULATED);
    return 0;
}

static __always_inline int on_return(struct pt_regs *regs)
{
    struct caller caller;
    if (!find_caller(&caller, WATCH_CALLS))
        return 0;
    __u64 began = begin_hit(&caller);
    end_call(&caller, regs, arch_user_registers(regs).sp - PUSHED_BY_CALL, arch_result(regs),
             START_AFTER_CALL);
    end_hit(&caller, began, TRAP_EMULATED);
    return 0;
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(signal_delivered)
{
    __u32 key = bpf_get_current_pid_tgid();
    struct thread_state *thread = find_thread(key);
    for (int i = 0; thread && i < MAX_PENDING; i++)
        thread->calls[i].interrupted = true;
    return 0;
}

/* The kernel loads a program for one kind of link, and a process may need either. */

SEC("uprobe")
int perf_call(struct pt_regs *regs)
{
    return on_probe(regs);
}

SEC("uretprobe")
int perf_return(struct pt_regs *regs)
{
    return on_return(regs);
}

SEC("uprobe")
int multi_call(struct pt_regs *regs)
{
    return on_probe(regs);
}

SEC("uretprobe")
int multi_return(struct pt_regs *regs)
{
    return on_return(regs);
}
