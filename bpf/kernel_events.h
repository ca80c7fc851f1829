/* What the probes of --kernel and user space share. */
#pragma once

#include "events.h"

#define CACHE_NAME_SIZE 32
#define WATCHED_BUCKETS (1 << 17)

/* In event_header.heap. */
enum kernel_allocator {
    KERNEL_SLAB_CACHE,
    KERNEL_KMALLOC,
    KERNEL_PAGES,
    KERNEL_PER_CPU,
};

/* An allocation of count blocks of memory.size bytes each, whose addresses are stride apart. Only
 * pages come several at once. A page's address is that of its struct page. */
struct kernel_event {
    struct memory_event memory;
    __u32 count, stride;
    __u32 pid;
    char process_name[16]; /* empty in an interrupt or a kernel thread */
    char cache[CACHE_NAME_SIZE];
};

struct kernel_state {
    /* Stands in where no followed process is behind an event. Its lost_calls are frees. */
    struct process_state nobody;
    __u64 lost_allocations;
    __u64 unseen_frees; /* a watched address was handed out again */
    __u64 spent_ns;     /* in the probes; an estimate */
    __u32 tracer_pid;
    __u8 whole_machine; /* else only what is allocated for followed processes counts */
};
