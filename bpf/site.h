/* From a thread's registers to the id of its site: walk the stack, and send it if it is new. */
#pragma once

#include "walker.h"

#define CLAIM_TRIES 64

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct walker);
} walkers SEC(".maps") __weak;

static __always_inline __u64 return_trampoline(void)
{
    struct xol_area *area = bpf_get_current_task_btf()->mm->uprobes_state.xol_area;
    return area ? area->vaddr : 0;
}

static __always_inline struct walker *try_to_claim(__u32 index)
{
    struct walker *walker = bpf_map_lookup_elem(&walkers, &index);
    return walker && !__sync_lock_test_and_set(&walker->claimed, 1) ? walker : NULL;
}

static __always_inline __u32 walker_index(__u32 attempt)
{
    return (bpf_get_smp_processor_id() + attempt * 7) & (settings.walker_count - 1);
}

static long try_another_walker(__u32 attempt, __u32 *claimed)
{
    __u32 index = walker_index(attempt + 1);
    if (!try_to_claim(index))
        return 0;
    *claimed = index;
    return 1;
}

static __always_inline struct walker *claim_walker(void)
{
    struct walker *walker = try_to_claim(walker_index(0));
    if (walker)
        return walker;
    __u32 index = ~0U;
    bpf_loop(CLAIM_TRIES, try_another_walker, &index, 0);
    return bpf_map_lookup_elem(&walkers, &index);
}

static __always_inline void begin_walk(struct walker *walker, const struct process_state *process,
                                       struct user_registers registers, enum walk_start start)
{
    struct walk *walk = &walker->walk;
    walker->start = start;
    walk->address = registers.pc - (start == START_AFTER_CALL);
    walk->sp = registers.sp;
    walk->fp = (struct saved_register){.value = registers.fp};
    walk->bx = (struct saved_register){.value = registers.bx};
    walk->space = process->space;
    walk->hash = hash_mix(0, walk->space);
    walk->trampoline = return_trampoline();
    walk->depth = walk->epoch = walk->next_compilation = 0;
    walk->status = WALK_RUNNING;
    walk->guessed = false;
    arch_begin_walk(walk);
}

/* Gives the walker up, and returns the site's id. Pass the probe's context as kernel_context to put
 * the kernel's frames above the user's. */
static __always_inline __u64 end_walk(struct walker *walker, void *kernel_context)
{
    struct site_event *site = &walker->site;
    if (kernel_context) {
        long size =
            bpf_get_stack(kernel_context, site->kernel_frames, sizeof site->kernel_frames, 0);
        site->facts.kernel_depth = size > 0 ? size / 8UL : 0;
    }

    __u64 id = identify_site(walker);
    arch_release(&walker->claimed);
    return id;
}

static __always_inline __u64 find_site(const struct caller *caller, struct site_facts facts,
                                       struct user_registers registers, enum walk_start start,
                                       void *kernel_context)
{
    struct walker *walker = claim_walker();
    if (!walker) {
        __sync_fetch_and_add(&caller->process->stacks_dropped, 1);
        return 0;
    }
    struct site_event *site = &walker->site;
    site->event = event_from(caller, EVENT_SITE, 0);
    site->facts = facts;
    if (settings.split_threads)
        bpf_get_current_comm(site->thread_name, sizeof site->thread_name);

    begin_walk(walker, caller->process, registers, start);
    return end_walk(walker, kernel_context);
}
