/* Walks the live stack, and tells user space of each site once. */

#include "walker.h"

#include "walk.h"

#define COPY_CHUNK 1024
#define UNKNOWN_STACK_SIZE 16384
#define MAX_THREAD_STACK_SIZE (256UL << 20)
#define SENT_SITES 262144
#define CACHE_LINE 64
/* Hashed ids have this bit, which sets them apart from the thread ids that misses use. */
#define HASHED_ID (1ULL << 63)

/* Direct-mapped: an id that is pushed out is only sent again. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SENT_SITES);
    __type(key, __u32);
    __type(value, __u64);
} sent_sites SEC(".maps");

/* The main thread's stack ends at start_stack, and another's at its thread pointer. */
static __always_inline __u64 stack_left_above(__u64 sp)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 left = task->mm->start_stack - sp, to_thread_pointer = arch_thread_pointer(task) - sp;
    if (to_thread_pointer < left)
        left = to_thread_pointer;
    return left < MAX_THREAD_STACK_SIZE ? left : UNKNOWN_STACK_SIZE;
}

/* A copy is quickest between whole cache lines, and a failed one costs a page fault. */
static __always_inline void fill_window(struct walker *walker, __u64 address)
{
    /* A frame's saved registers lie just below the return address that is asked for first. */
    __u64 start = (address - CACHE_LINE) & -CACHE_LINE;
    __u64 size = (address - start + stack_left_above(address) + CACHE_LINE) & -CACHE_LINE;
    barrier_var(size);
    if (size > WINDOW_SIZE)
        size = WINDOW_SIZE;
    walker->window_address = start;
    walker->window_size = size;
    if (!bpf_probe_read_user(walker->window, size, (void *)start))
        return;
    /* The stack ends sooner, or has a page that was never touched. */
    start = address & -CACHE_LINE;
    size = settings.page_size - (start & (settings.page_size - 1));
    barrier_var(size);
    if (size > WINDOW_SIZE)
        size = WINDOW_SIZE;
    walker->window_address = start;
    walker->window_size = size;
    bpf_probe_read_user(walker->window, size, (void *)start);
}

/* Global for the verifier's sake, like those in walker.h. */
__noinline __u64 read_beyond_window(struct walker *walker, __u64 address)
{
    if (!walker || address % 8)
        return walker_peek(walker, address);
    fill_window(walker, address);
    return walker->window[(address - walker->window_address) / 8 % (WINDOW_SIZE / 8)];
}

WALK_INLINE __u64 walker_read(struct walker *walker, __u64 address)
{
    __u64 offset = address - walker->window_address;
    if (offset >= walker->window_size || offset % 8)
        return read_beyond_window(walker, address);
    barrier_var(offset);
    return walker->window[offset / 8 % (WINDOW_SIZE / 8)];
}

WALK_INLINE __u64 walker_peek(struct walker *walker, __u64 address)
{
    __u64 word;
    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

WALK_INLINE union rule walker_rule(struct walker *walker, __u64 address)
{
    __u64 key = rule_key(walker->walk.space, address);
    for (__u32 probe = 0; probe < RULE_PROBES; probe++) {
        const volatile struct rule_entry *entry = &shared.rules[rule_index(key, probe)];
        __u64 bits = entry->rule;
        if ((entry->check ^ bits) == key)
            return (union rule){.bits = bits};
    }
    return (union rule){.bits = 0};
}

WALK_INLINE void walker_load_hijacked(struct walker *walker)
{
    /* A load through a null kernel pointer would give 0, but on arm64 by way of a page fault. */
    struct uprobe_task *task = bpf_get_current_task_btf()->utask;
    struct return_instance *pending = task ? task->return_instances : NULL;
    __builtin_memset(walker->walk.hijacked, 0, sizeof walker->walk.hijacked);
    for (int i = 0; pending && i < MAX_HIJACKED; i++) {
        walker->walk.hijacked[i] =
            (struct hijacked_return){pending->stack, pending->orig_ret_vaddr};
        pending = pending->next;
    }
}

struct walk_context {
    struct walker *walker;
    struct bpf_dynptr *record;
};

static long step_on(__u32 index, const struct walk_context *context)
{
    struct walker *walker = context->walker;
    walk_step(walker);
    if (walker->walk.status == WALK_RUNNING)
        walk_plain_frames(walker);
    return walker->walk.status != WALK_RUNNING;
}

/* Copies may take half of the ring, so that a hot new site cannot crowd the events out. */
static __always_inline void plan_stack_copy(struct walker *walker)
{
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 2)
        return;
    struct walk *walk = &walker->walk;
    walk_register(walker, &walk->fp);
    walk_register(walker, &walk->bx);
    walker_load_hijacked(walker);
    hotspot_prepare_copy(walker);
    __u64 start = (walk->sp - RED_ZONE) & -COPY_CHUNK;
    __u64 size = (walk->sp - start + stack_left_above(walk->sp) + COPY_CHUNK) & -COPY_CHUNK;
    __u64 limit = settings.ring_size / 4 < MAX_STACK_COPY ? settings.ring_size / 4 : MAX_STACK_COPY;
    walker->site.copy_address = start;
    walker->site.copy_size = size < limit ? size : limit;
}

static __always_inline __u32 site_event_size(const struct walker *walker)
{
    __u64 depth = walker->walk.depth;
    barrier_var(depth);
    return sizeof walker->site + (depth < MAX_FRAMES ? depth : MAX_FRAMES) * sizeof *walker->frames;
}

/* A page that is not resident reads as zeros, and stays out. */
static long copy_chunk(__u32 index, const struct walk_context *context)
{
    struct walker *walker = context->walker;
    __u32 offset = index * COPY_CHUNK;
    bpf_probe_read_user(walker->window, COPY_CHUNK, (void *)(walker->site.copy_address + offset));
    bpf_dynptr_write(context->record, site_event_size(walker) + offset, walker->window, COPY_CHUNK,
                     0);
    return 0;
}

SUBPROGRAM bool send_site(struct walker *walker)
{
    struct bpf_dynptr record;
    __u32 size = site_event_size(walker), copy_size = walker->site.copy_size;
    if (bpf_ringbuf_reserve_dynptr(&ring, size + copy_size, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        return false;
    }
    bpf_dynptr_write(&record, 0, &walker->site, size, 0);
    struct walk_context context = {walker, &record};
    bpf_loop(copy_size / COPY_CHUNK, copy_chunk, &context, 0);
    /* The sooner the rules are learned, the fewer copies follow. */
    bpf_ringbuf_submit_dynptr(&record, copy_size ? BPF_RB_FORCE_WAKEUP : wakeup_flag());
    return true;
}

static __always_inline __u64 hash_facts(const struct site_event *site)
{
    __u64 facts;
    __builtin_memcpy(&facts, &site->facts, sizeof facts);
    __u64 hash = hash_mix(hash_mix(site->walk.hash, facts), site->walk.status);
    if (settings.split_threads) {
        const __u64 *name = (const __u64 *)site->thread_name;
        hash = hash_mix(hash_mix(hash_mix(hash, site->event.tid), name[0]), name[1]);
    }
    return hash;
}

SUBPROGRAM void hash_kernel_frames(struct walker *walker)
{
    for (__u32 i = 0; i < MAX_KERNEL_FRAMES; i++)
        walker->walk.hash = hash_mix(walker->walk.hash, walker->site.kernel_frames[i]);
}

static __always_inline void finish_walk(struct walker *walker)
{
    struct walk *walk = &walker->walk;
    if (walker->site.facts.kernel_depth)
        hash_kernel_frames(walker);
    if (walk->status != WALK_RUNNING)
        return;
    fill_window(walker, walk->sp);
    if (walker->start == START_AT_RETURN)
        walk_return(walker, walk->sp + PUSHED_BY_CALL);
    if (walk->status == WALK_RUNNING)
        walk_plain_frames(walker);
    struct walk_context context = {walker, NULL};
    if (walk->status == WALK_RUNNING)
        bpf_loop(MAX_FRAMES + 1, step_on, &context, 0);
}

__noinline __u64 identify_site(struct walker *walker)
{
    if (!walker)
        return 0;
    finish_walk(walker);
    struct site_event *site = &walker->site;
    site->copy_size = 0;
    if (site->walk.status == WALK_MISSED) {
        plan_stack_copy(walker);
        site->id = site->event.tid;
        if (site->copy_size && send_site(walker))
            return site->id;
        /* Sent without a copy, it still teaches user space one rule. */
        site->copy_size = 0;
        site->walk.hash = hash_mix(site->walk.hash, site->walk.address);
        __sync_fetch_and_add(&process_in(site->event.slot)->stacks_dropped, 1);
    }

    __u64 id = hash_facts(site) | HASHED_ID;
    __u32 index = id % SENT_SITES;
    __u64 *sent = bpf_map_lookup_elem(&sent_sites, &index);
    if (!sent || *sent == id)
        return id;
    site->id = id;
    if (!send_site(walker))
        return 0;
    *sent = id;
    return id;
}
