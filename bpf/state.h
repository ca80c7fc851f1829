/* The state that every probe uses: who is traced, each thread's calls, and the ring. */
#pragma once

#include "arch.h"
#include "events.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

/* A function of its own keeps the stack and the verifier's work small. */
#define SUBPROGRAM static __noinline __attribute__((unused))

#define MAX_PENDING 4
#define MAX_PID_LEVELS 8
#define THREAD_HOMES 2048
#define EVENTS_PER_WAKEUP_CHECK 16

/* A call into an allocator that has not returned yet. */
struct pending_call {
    __u64 sp; /* at its entry */
    __u64 pointer, size;
    __u64 inner_block, inner_size; /* the last that a call inside it reported */
    __u8 kind, heap, allocator, has_return_probe;
    __u8 interrupted; /* by a signal handler */
    __u8 holds_block; /* the ledger holds the old block aside */
};

struct thread_state {
    __u32 serial, slot; /* of its process */
    __u32 tid;
    __u32 depth;
    __u32 hits_to_timed; /* see cost.h */
    __u8 tag;
    __u8 events; /* that it has sent; it wraps round */
    __u8 holds_range;
    __u8 in_system_call;             /* we saw its entry */
    __u64 code_pages, program_break; /* at that entry */
    __u64 bytes_to_mark;             /* see sample_distance.h; 0 if none is placed */
    __u64 held_sample;               /* the block of the resizing call that has not ended */
    struct pending_call calls[MAX_PENDING];
};

struct thread_home {
    __u32 key; /* of the thread that lives here, or 0 */
    struct thread_state state;
} __attribute__((aligned(64)));

/* The thread that hit a probe, and its process. */
struct caller {
    struct thread_state *thread;
    struct process_state *process;
};

/* Not weak, or the linker would leave room for it once for each source. */
extern struct shared_state shared;

/* These are weak so that the linker makes one of each from all the sources. */

__weak const volatile struct settings settings;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u32);
} slots_by_pid SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, MAX_PROCESSES);
    __type(value, __u32);
} free_slots SEC(".maps") __weak;

/* A thread is here if its place was free, which spares each probe a call and a hash. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, THREAD_HOMES);
    __type(key, __u32);
    __type(value, struct thread_home);
} thread_homes SEC(".maps") __weak;

/* The other threads. Not task storage: before Linux 6.2 its lookups fail for as long as another
 * task on the same CPU is preempted inside one. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_THREADS);
    __type(key, __u32);
    __type(value, struct thread_state);
} threads SEC(".maps") __weak;

/* Too large for the stack; bytes, because the skeleton would need the type. */
__weak const __u64 new_thread[sizeof(struct thread_state) / 8] = {0};

/* Returns 0 for a task outside our pid namespace. */
static __always_inline __u32 number_in_our_namespace(struct pid *pid)
{
    const struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
    __u32 deepest = pid->level;
    for (__u32 level = 1; level < MAX_PID_LEVELS && level <= deepest; level++) {
        const struct upid *upid = (void *)numbers + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(upid, nr);
    }
    return 0;
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
    if (!settings.pid_namespace)
        return task->tgid;
    return number_in_our_namespace(task->signal->pids[PIDTYPE_TGID]);
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
    return settings.pid_namespace ? number_in_our_namespace(task->thread_pid) : (__u32)task->pid;
}

static __always_inline struct process_state *process_in(__u32 slot)
{
    return &shared.processes[slot % MAX_PROCESSES];
}

static __always_inline __u32 *slot_of(struct task_struct *task)
{
    __u32 pid = pid_of(task);
    return bpf_map_lookup_elem(&slots_by_pid, &pid);
}

static __always_inline __u32 new_id(void)
{
    return __sync_fetch_and_add(&shared.last_id, 1) + 1;
}

static __always_inline void count_loss(struct process_state *process, __u64 *counter)
{
    __sync_fetch_and_add(counter, 1);
    /* Whoever sees the new total must find this process among the losers. */
    *(volatile __u64 *)&process->last_loss = ~0ULL;
    process->last_loss = __sync_fetch_and_add(&shared.losses, 1) + 1;
}

static __always_inline struct thread_home *home_of(__u32 key)
{
    return bpf_map_lookup_elem(&thread_homes, &(__u32){key % THREAD_HOMES});
}

/* The key is the thread's id in the first pid namespace. */
static __always_inline struct thread_state *find_thread(__u32 key)
{
    struct thread_home *home = home_of(key);
    return home && home->key == key ? &home->state : bpf_map_lookup_elem(&threads, &key);
}

static __always_inline void forget_thread(__u32 key)
{
    struct thread_home *home = home_of(key);
    if (home && home->key == key)
        arch_release(&home->key);
    else if (bpf_map_lookup_elem(&threads, &key))
        bpf_map_delete_elem(&threads, &key);
}

static __always_inline struct thread_state *add_thread(__u32 key)
{
    forget_thread(key);
    struct thread_home *home = home_of(key);
    if (home && !__sync_val_compare_and_swap(&home->key, 0, key)) {
        home->state = (struct thread_state){0};
        return &home->state;
    }
    bpf_map_update_elem(&threads, &key, new_thread, BPF_ANY);
    return bpf_map_lookup_elem(&threads, &key);
}

SUBPROGRAM struct thread_state *start_thread(__u32 key)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 *slot = slot_of(task);
    if (!slot)
        return NULL;
    struct process_state *process = process_in(*slot);
    struct thread_state *thread = add_thread(key);
    if (!thread) {
        count_loss(process, &process->lost_calls);
        count_loss(process, &process->lost_ranges);
        return NULL;
    }
    thread->slot = *slot;
    thread->serial = process->serial;
    thread->tid = tid_of(task);
    return thread;
}

/* False unless the current process is traced for that kind of event. */
static __always_inline bool find_caller(struct caller *caller, enum watch watch)
{
    __u32 key = bpf_get_current_task_btf()->pid;
    struct thread_state *thread = find_thread(key);
    if (!thread || thread->serial != process_in(thread->slot)->serial)
        thread = start_thread(key);
    if (!thread)
        return false;
    caller->thread = thread;
    caller->process = process_in(thread->slot);
    return caller->process->watch & watch;
}

static __always_inline struct event_header event_from(const struct caller *caller,
                                                      enum event_kind kind, __u8 heap)
{
    return (struct event_header){
        .kind = kind, .heap = heap, .slot = caller->thread->slot, .tid = caller->thread->tid};
}

/* A wake-up costs the target more than an event does, so the tracer polls, and is woken only when
 * the ring starts to fill. */
static __always_inline __u64 wakeup_flag(void)
{
    if (shared.wakeup_sent || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < settings.ring_size / 16)
        return BPF_RB_NO_WAKEUP;
    shared.wakeup_sent = true;
    return BPF_RB_FORCE_WAKEUP;
}

/* Asking how full the ring is costs a third as much as the event, so a thread seldom does. */
static __always_inline __u64 wakeup_flag_for(struct thread_state *thread)
{
    return thread->events++ % EVENTS_PER_WAKEUP_CHECK ? BPF_RB_NO_WAKEUP : wakeup_flag();
}

static __always_inline void count_lost_event(struct process_state *process, enum event_kind kind)
{
    bool is_call =
        kind <= EVENT_RESTORE_BLOCK || kind == EVENT_ALLOCATE || kind == EVENT_REALLOCATE;
    count_loss(process, is_call ? &process->lost_calls : &process->lost_ranges);
}

static __always_inline void send_address(const struct caller *caller, enum event_kind kind,
                                         __u8 heap, __u64 address)
{
    struct address_event event = {event_from(caller, kind, heap), address};
    if (bpf_ringbuf_output(&ring, &event, sizeof event, wakeup_flag_for(caller->thread)))
        count_lost_event(caller->process, kind);
}

static __always_inline void send_memory(const struct caller *caller, struct memory_event memory)
{
    if (bpf_ringbuf_output(&ring, &memory, sizeof memory, wakeup_flag_for(caller->thread)))
        count_lost_event(caller->process, memory.event.kind);
}
