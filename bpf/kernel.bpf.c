/* The kernel's own allocations, for --kernel. These programs run for every task on the machine and
 * in interrupts, so they take no lock but the ring's, and are loaded only with that option.
 *
 * The tracepoints are raw, since the addresses are wanted as plain numbers. */

#include "kernel_events.h"
#include "site.h"

#define BUCKET_SLOTS 7
#define TIMED_HITS 64
#define MAX_HIT_NS 1000000

#define ZERO_SIZE_PTR 16
#define GFP_MOVABLE 0x8
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

struct kernel_state kernel_state;

/* The addresses of the blocks that user space holds as live. They keep all other frees out of the
 * ring. Once a bucket has been full, every address that belongs in it is taken to be watched. */
struct bucket {
    __u64 addresses[BUCKET_SLOTS];
    __u64 has_overflowed;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1); /* or WATCHED_BUCKETS */
    __type(key, __u32);
    __type(value, struct bucket);
} watched SEC(".maps");

/* What an interrupt allocates is not for the task that it happened to interrupt. */
struct interrupts {
    __u8 in_soft, in_hard;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct interrupts);
} interrupts SEC(".maps");

/* Blocks of one size, a struct page apart if there are several. */
struct blocks {
    __u64 address, size;
    const struct kmem_cache *cache;
    __u32 count;
    __u32 allocator;
};

static __always_inline struct interrupts *interrupts_here(void)
{
    return bpf_map_lookup_elem(&interrupts, &(__u32){0});
}

static __always_inline __u64 begin_hit(void)
{
    return bpf_get_prandom_u32() % TIMED_HITS ? 0 : bpf_ktime_get_ns();
}

static __always_inline int end_hit(__u64 began)
{
    __u64 work = began ? bpf_ktime_get_ns() - began : 0;
    if (work)
        __sync_fetch_and_add(&kernel_state.spent_ns,
                             (work < MAX_HIT_NS ? work : MAX_HIT_NS) * TIMED_HITS);
    return 0;
}

static __always_inline struct bucket *bucket_of(__u64 address)
{
    __u32 index = (hash_mix(0, address) >> 40) % WATCHED_BUCKETS;
    return bpf_map_lookup_elem(&watched, &index);
}

static __always_inline bool replace(struct bucket *bucket, __u64 old, __u64 new)
{
    for (int i = 0; i < BUCKET_SLOTS; i++) {
        __u64 *slot = &bucket->addresses[i];
        if (*slot == old && __sync_val_compare_and_swap(slot, old, new) == old)
            return true;
    }
    return false;
}

/* Returns whether the address was surely watched. Global, like those in walker.h. */
__noinline int forget_block(__u64 address)
{
    struct bucket *bucket = address > ZERO_SIZE_PTR ? bucket_of(address) : NULL;
    if (!bucket)
        return false;
    bool was_watched = replace(bucket, address, 0);
    if (!was_watched && !bucket->has_overflowed)
        return false;
    struct address_event event = {{.kind = EVENT_KERNEL_FREE, .slot = NO_SLOT}, address};
    if (bpf_ringbuf_output(&ring, &event, sizeof event, wakeup_flag()))
        count_loss(&kernel_state.nobody, &kernel_state.nobody.lost_calls);
    return was_watched;
}

static __always_inline __u64 nth_address(__u64 first, __u32 index)
{
    return first + (__u64)index * bpf_core_type_size(struct page);
}

static long watch_nth(__u32 index, const __u64 *first)
{
    __u64 address = nth_address(*first, index);
    struct bucket *bucket = bucket_of(address);
    if (bucket && !replace(bucket, 0, address))
        bucket->has_overflowed = true;
    return 0;
}

static long forget_nth(__u32 index, const __u64 *first)
{
    forget_block(nth_address(*first, index));
    return 0;
}

/* An address that is handed out must have been freed, whether we saw that or not. */
static long reuse_nth(__u32 index, const __u64 *first)
{
    if (forget_block(nth_address(*first, index)))
        __sync_fetch_and_add(&kernel_state.unseen_frees, 1);
    return 0;
}

/* Only then do its saved registers describe a stack in its present memory. */
static __always_inline bool has_user_stack(const struct task_struct *task)
{
    return task->mm && !(task->flags & (PF_EXITING | PF_IO_WORKER)) &&
           !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* With a slot in the header, the stack goes on into that process's frames. */
static __always_inline __u64 kernel_site(void *context, struct event_header header)
{
    struct walker *walker = claim_walker();
    if (!walker)
        return 0;
    header.kind = EVENT_SITE;
    walker->site.event = header;
    walker->site.facts = (struct site_facts){.source = SOURCE_KERNEL};
    if (header.slot == NO_SLOT) {
        walker->walk.hash = 0;
        walker->walk.depth = 0;
        walker->walk.status = WALK_COMPLETE;
    } else {
        struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
        begin_walk(walker, process_in(header.slot), arch_user_registers(regs),
                   START_AT_INSTRUCTION);
    }
    return end_walk(walker, context);
}

/* Returns false if the allocation is none of our business. */
static __always_inline bool find_owner(struct event_header *header, __u32 *pid)
{
    const struct interrupts *here = interrupts_here();
    struct task_struct *task = bpf_get_current_task_btf();
    if (!here || here->in_soft || here->in_hard || task->flags & PF_KTHREAD)
        return kernel_state.whole_machine;
    *pid = pid_of(task);
    const __u32 *slot = bpf_map_lookup_elem(&slots_by_pid, pid);
    bool is_followed = slot && process_in(*slot)->watch;
    if (!is_followed && (!kernel_state.whole_machine || *pid == kernel_state.tracer_pid ||
                         pid_of(task->real_parent) == kernel_state.tracer_pid))
        return false;
    header->tid = tid_of(task);
    if (is_followed && has_user_stack(task))
        header->slot = *slot;
    return true;
}

static __always_inline void record(void *context, const struct blocks *blocks)
{
    __u64 address = blocks->address;
    if (address <= ZERO_SIZE_PTR)
        return;
    bpf_loop(blocks->count, reuse_nth, &address, 0);

    struct event_header header = {
        .kind = EVENT_KERNEL_ALLOCATE, .heap = blocks->allocator, .slot = NO_SLOT};
    __u64 bytes = blocks->size * blocks->count;
    __u32 pid = 0;
    if (bytes < settings.min_size || bytes > settings.max_size || !find_owner(&header, &pid))
        return;
    __u64 site = kernel_site(context, header);
    struct kernel_event *event = bpf_ringbuf_reserve(&ring, sizeof *event, 0);
    if (!event) {
        __sync_fetch_and_add(&kernel_state.lost_allocations, 1);
        return;
    }
    event->memory = (struct memory_event){header, address, blocks->size, site};
    event->count = blocks->count;
    event->stride = nth_address(0, 1);
    event->pid = pid;
    event->process_name[0] = event->cache[0] = '\0';
    const struct task_struct *task = bpf_get_current_task_btf();
    if (pid)
        bpf_probe_read_kernel_str(event->process_name, sizeof event->process_name,
                                  (settings.split_threads ? task : task->group_leader)->comm);
    const struct kmem_cache *cache = blocks->cache;
    if (cache)
        bpf_probe_read_kernel_str(event->cache, sizeof event->cache, BPF_CORE_READ(cache, name));
    bpf_ringbuf_submit(event, wakeup_flag());
    bpf_loop(blocks->count, watch_nth, &address, 0);
}

/* A compound page is freed whole. Any other run may be split, and freed page by page. */
static __always_inline __u32 parts_of(__u64 page, __u32 order)
{
    __u64 flags = 0;
    if (order)
        bpf_probe_read_kernel(&flags, sizeof flags, (void *)page);
    return flags >> bpf_core_enum_value(enum pageflags, PG_head) & 1 ? 1 : 1U << order;
}

/* They are attached in this order, so that no allocation is seen before its free could be. */

#define MARK_INTERRUPT(tracepoint, field, value)     \
    SEC("raw_tp/" #tracepoint)                       \
    int kernel_##tracepoint(void *context)           \
    {                                                \
        struct interrupts *here = interrupts_here(); \
        if (here)                                    \
            here->field = value;                     \
        return 0;                                    \
    }

MARK_INTERRUPT(softirq_exit, in_soft, false)
MARK_INTERRUPT(softirq_entry, in_soft, true)
MARK_INTERRUPT(irq_handler_exit, in_hard, false)
MARK_INTERRUPT(irq_handler_entry, in_hard, true)

static __always_inline int on_free(__u64 address)
{
    __u64 began = begin_hit();
    forget_block(address);
    return end_hit(began);
}

static __always_inline int on_page_free(__u64 page, __u32 order)
{
    __u64 began = begin_hit();
    bpf_loop(parts_of(page, order), forget_nth, &page, 0);
    return end_hit(began);
}

/* The kernel skips a program that is already running on the CPU, and an interrupt that comes during
 * one free may make hundreds more. So each has a twin, which sees what it misses. */
#define ON_FREE_AS(name, tracepoint, action)           \
    SEC("raw_tp/" #tracepoint)                         \
    int name(const struct bpf_raw_tracepoint_args *on) \
    {                                                  \
        return action;                                 \
    }
#define ON_FREE(tracepoint, action)                     \
    ON_FREE_AS(kernel_##tracepoint, tracepoint, action) \
    ON_FREE_AS(kernel_twin_##tracepoint, tracepoint, action)

ON_FREE(kfree, on_free(on->args[1]))
ON_FREE(kmem_cache_free, on_free(on->args[1]))
ON_FREE(percpu_free_percpu, on_free(on->args[2]))
ON_FREE(mm_page_free, on_page_free(on->args[0], on->args[1]))

static long forget_listed(__u32 index, const __u64 *list)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, (const __u64 *)*list + index);
    forget_block(address);
    return 0;
}

/* It has no tracepoint, and kfree_rcu() and the network's buffers go through it. */
SEC("fentry/kmem_cache_free_bulk")
int kernel_free_bulk(void *context)
{
    __u64 began = begin_hit(), count = 0, list = 0;
    bpf_get_func_arg(context, 1, &count);
    bpf_get_func_arg(context, 2, &list);
    bpf_loop(count, forget_listed, &list, 0);
    return end_hit(began);
}

SEC("raw_tp/kmalloc")
int kernel_kmalloc(struct bpf_raw_tracepoint_args *on)
{
    __u64 began = begin_hit();
    record(on, &(struct blocks){on->args[1], on->args[3], NULL, 1, KERNEL_KMALLOC});
    return end_hit(began);
}

SEC("raw_tp/kmem_cache_alloc")
int kernel_kmem_cache_alloc(struct bpf_raw_tracepoint_args *on)
{
    __u64 began = begin_hit();
    const struct kmem_cache *cache = (void *)on->args[2];
    record(on,
           &(struct blocks){on->args[1], BPF_CORE_READ(cache, size), cache, 1, KERNEL_SLAB_CACHE});
    return end_hit(began);
}

SEC("raw_tp/percpu_alloc_percpu")
int kernel_percpu_alloc_percpu(struct bpf_raw_tracepoint_args *on)
{
    __u64 began = begin_hit();
    record(on, &(struct blocks){on->args[7], on->args[8], NULL, 1, KERNEL_PER_CPU});
    return end_hit(began);
}

SEC("raw_tp/mm_page_alloc")
int kernel_mm_page_alloc(struct bpf_raw_tracepoint_args *on)
{
    __u64 page = on->args[0];
    __u32 order = on->args[1];
    /* Movable pages are processes' own memory and the page cache. */
    if (!page || on->args[2] & GFP_MOVABLE)
        return 0;
    __u64 began = begin_hit();
    __u32 count = parts_of(page, order);
    record(on, &(struct blocks){page, (settings.page_size << order) / count, NULL, count,
                                KERNEL_PAGES});
    return end_hit(began);
}
