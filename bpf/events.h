/* What the probes and user space share: the settings, each process's state, and the events. */
#pragma once

#include "walk_state.h"

#define MAX_PROCESSES 4096
#define MAX_THREADS 262144
#define MAX_LISTED_SAMPLES 262144
#define MAX_KERNEL_FRAMES 32
#define MAX_STACK_COPY 131072
#define MAX_PATH_BYTES 4096

/* Fixed before the probes are loaded, so that the verifier can drop the code that is not needed. */
struct settings {
    __u64 min_size, max_size;
    __u64 page_size;
    __u64 sample_bytes; /* 0 to send every call */
    __u32 ring_size;
    __u32 pid_namespace; /* the inode of ours; 0 for the initial one */
    __u32 walker_count;  /* a power of two */
    __u8 split_threads;
};

enum watch {
    WATCH_RANGES = 1,
    WATCH_CALLS = 2,
    WATCH_PAGES = 4,
};

/* How a probe's program came to run. */
enum trap {
    TRAP_NONE,     /* a hook in the kernel */
    TRAP_EMULATED, /* or a return */
    TRAP_STEPPED,
    TRAP_KINDS,
};

struct process_state {
    __u32 pid;    /* in the tracer's pid namespace, like every pid and tid here */
    __u32 serial; /* tells the processes that have used this slot apart */
    /* Names the process's code as it is now. Rules and site ids hold within one space, and the
     * probes start a new one at exec and when code is unmapped. */
    __u32 space;
    __u32 execs;
    __u32 anchor;         /* the thread whose exit would silence the uprobes */
    __u32 loading_thread; /* is making system calls for us, to map the sampler */
    __u8 watch;
    __u8 follow_children;
    __u8 hold;          /* stop it when it maps code, until the tracer has attached */
    __u8 hold_children; /* it would not mind seeing them stop */
    __u8 awaits_sampler;
    __u8 exited, oom_killed;
    __u8 has_unlisted_samples; /* the list was full, so all of its frees are sent */

    __u64 cost_ns; /* see cost.h */
    __u64 lost_calls, lost_ranges, lost_children;
    __u64 last_loss; /* the value of shared_state.losses after it */
    __u64 stacks_dropped;
} __attribute__((aligned(64)));

struct shared_state {
    __u64 losses;
    __u32 last_id; /* of serials and spaces */
    __u32 wakeup_sent;
    __u32 may_hold;
    __u32 trap_ns[TRAP_KINDS];
    struct process_state processes[MAX_PROCESSES];
    struct rule_entry rules[RULE_ENTRIES];
};

/* A live block that was sampled. */
struct sample_key {
    __u64 address;
    __u32 serial;
    __u16 execs, heap;
};

enum event_kind {
    /* struct address_event */
    EVENT_FREE,
    EVENT_HOLD_BLOCK,
    EVENT_RELEASE_BLOCK,
    EVENT_RESTORE_BLOCK,
    EVENT_RELEASE_RANGE,
    EVENT_RESTORE_RANGE,
    EVENT_RUNTIME, /* from one of a runtime's own probes */
    /* struct memory_event */
    EVENT_ALLOCATE,
    EVENT_REALLOCATE, /* releases the held block too */
    EVENT_HOLD_RANGE,
    EVENT_MOVE_RANGE,
    EVENT_MAP,
    EVENT_PROTECT,
    EVENT_TOUCH,
    EVENT_DISCARD,
    /* struct site_event */
    EVENT_SITE,
    /* struct code_event */
    EVENT_CODE,
    /* struct life_event */
    EVENT_CODE_GONE,
    EVENT_FORK,
    EVENT_EXEC,
    EVENT_ANCHOR_EXIT,
    EVENT_HELD,
    /* kernel_events.h */
    EVENT_KERNEL_FREE,
    EVENT_KERNEL_ALLOCATE,
};

struct event_header {
    __u8 kind;
    union {
        __u8 heap;
        __u8 accessible;
    };
    __u16 slot;
    __u32 tid;
};

struct address_event {
    struct event_header event;
    __u64 address;
};

struct memory_event {
    struct event_header event;
    __u64 address, size;
    __u64 site; /* the id from an earlier site_event */
};

enum source {
    SOURCE_CALL,
    SOURCE_MAPPING,
    SOURCE_FAULT,
    SOURCE_KERNEL,
};

/* What makes a site, besides its stack. */
struct site_facts {
    __u8 source, heap, allocator;
    __u8 tag;
    __u8 in_allocator;
    __u8 kernel_depth;
    __u16 system_call; /* its number plus 1; no hook runs inside its function */
};

/* Defines an id, once. After a miss the id is the thread's, and serves for its next event only.
 * It is followed by walk.depth frames, then by copy_size bytes of the stack. */
struct site_event {
    struct event_header event;
    __u64 id;
    struct site_facts facts;
    char thread_name[16];
    __u64 copy_address, copy_size;
    __u64 kernel_frames[MAX_KERNEL_FRAMES];
    struct walk walk;
};

/* A file was mapped as code. The process may be gone before user space can ask /proc which. */
struct code_event {
    struct event_header event;
    __u64 start, end, offset, inode;
    __u32 path_size;
    __u8 shared;
    char path[MAX_PATH_BYTES + 256]; /* its parts, last first, each ending in a zero byte */
};

#define NO_SLOT 0xffff

struct life_event {
    struct event_header event;
    __u64 start, end; /* EVENT_CODE_GONE */
    __u32 space;      /* from now on; for EVENT_FORK, the child's */
    __u32 execs;
    __u32 pid;        /* for EVENT_FORK, the child's */
    __u16 child_slot; /* or NO_SLOT if it is not followed */
    __u8 shares_memory, by_other_thread, will_hold, exiting;
    char name[16];
};
