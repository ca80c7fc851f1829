/* What is known about the traced processes at one moment. An observer fills in the sites and the
 * map, analysis adds categories and growth, and from then on it does not change. Every format,
 * live or replayed, is made from this type alone. Its strings are untrusted bytes. */
#pragma once

#include "base/kinds.h"
#include "snapshot/frame.h"

#include <sys/types.h>

#define CATEGORY_THREAD "Thread"
#define CATEGORY_EXECUTABLES "Executables"
#define CATEGORY_MAPPED_FILES "Mapped Files"
#define CATEGORY_SHARED_MEMORY "Shared Memory"
#define CATEGORY_ANONYMOUS "Anonymous Mappings"
#define CATEGORY_UNTRACED_HEAP "Untraced Heap"
#define CATEGORY_ALLOCATOR_FREE "Allocator Free"
#define CATEGORY_ALLOCATOR_OVERHEAD "Allocator Overhead"
#define CATEGORY_UNKNOWN "Unknown"
#define CATEGORY_JAVA_HEAP "Java Heap"

struct usage {
    uint64_t reserved, committed, resident, swap;
};

/* The part of a category's malloc_bytes that is in a JVM's arenas. */
#define DETAIL_ARENA "arena"
/* Threads whose stacks stay mapped until someone joins them. */
#define DETAIL_UNJOINED "exited, never joined"
/* A JVM's classes, and how many of them are of arrays. */
#define DETAIL_CLASSES "classes"
#define DETAIL_ARRAY_CLASSES "array classes"

/* One more line under a category, such as its threads or its direct buffers. */
struct category_detail {
    const char *label;
    uint64_t bytes, count;
};

struct category {
    const char *name;
    struct usage usage;
    uint64_t malloc_bytes, malloc_count; /* the rest of reserved and committed is mappings */
    double malloc_variance;              /* as in struct site */
    int64_t resident_change;             /* since the first reading */
    bool estimated;                      /* a loss or a guess may have touched every figure */
    bool resident_estimated;
    GArray *details; /* struct category_detail, or NULL */
};

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_STEADY,
    VERDICT_GROWING,
};

/* Live bytes by age: bucket 0 is under 1 s, and bucket i is under 2^i s, the last without limit. */
#define AGE_BUCKETS 24

struct listed_block {
    uint64_t address, size, age_ms;
};

struct site {
    uint32_t id; /* the same in every snapshot of the process, until it calls exec */
    enum site_kind kind;
    const char *category;
    const char *allocator;   /* of a malloc site; or a kernel site's cache */
    const char *thread_name; /* NULL, and tid 0, unless sites are split by thread */
    pid_t tid;
    struct backtrace *backtrace; /* never NULL, but it may be empty */
    bool estimated;
    bool pooled; /* its blocks lie in memory that another site or category already counts */

    uint64_t live_bytes, live_count, total_bytes, total_count, peak_bytes;
    /* Of live_bytes and total_bytes, where they are estimated from samples: see base/sampling.h. */
    double live_variance, total_variance;
    uint64_t doubtful_bytes; /* live bytes whose free may have been lost */
    uint64_t pinned_bytes;   /* free heap that its blocks keep from going back to the kernel */
    struct usage usage;
    uint64_t *bytes_by_age; /* AGE_BUCKETS figures; NULL if nothing is live, or if not read */
    GArray *blocks;         /* struct listed_block, by address; NULL unless asked for */

    int64_t resident_change;
    enum verdict verdict;
    double growth_bytes_per_second;
};

/* One line of the annotated map: a mapping, or the part of one that has a single owner. */
struct map_entry {
    uint64_t start, end;
    int protection;
    bool shared, no_reserve, huge_advised, huge_forbidden;
    uint64_t resident, swap, transparent_huge, hugetlb, page_size;
    const char *path;     /* "" if anonymous */
    const char *category; /* where the bytes go that no site or heap figure takes */
    const char *owner;    /* in words: "stack of thread 7 (worker)", "malloc arena 2"; or NULL */
    pid_t tid;            /* of a stack's thread */
    int64_t site;         /* the id of the site that made it, or -1 */
};

struct size_count {
    uint64_t size, count;
};

#define COMMON_SIZES 5

/* What was read from the allocator's own structures. */
struct heap_summary {
    bool walked; /* else Allocator Free is an upper bound, or is inside Untraced Heap */
    uint32_t arenas;
    uint64_t free_bytes, free_resident, trimmable;
    uint64_t untraced_bytes, untraced_count;
    uint64_t recognised; /* resident bytes first taken for Anonymous Mappings, over all readings */
    struct size_count common_sizes[COMMON_SIZES]; /* of untraced blocks, most bytes first */
};

struct tracing_statistics {
    uint64_t events, lost_events;
    uint64_t unknown_frees, missed_frees;
    uint64_t stacks_walked, stacks_missed; /* wholly in the kernel; finished in user space */
    uint64_t stacks_dropped;               /* a miss, with no room for a copy of the stack */
    uint64_t rules;
    uint64_t blocks, block_slots, ledger_bytes;
};

struct process_snapshot {
    pid_t pid, inner_pid;
    uint64_t serial; /* new for each process, and after each exec */
    const char *name;
    const char *container; /* its id, or NULL */
    const char *runtime;   /* "HotSpot 17", or NULL */
    GPtrArray *allocators; /* names */
    enum level level;
    bool exited; /* or has called exec; resident figures are from the last reading */
    bool oom_killed;
    bool from_start; /* traced from its first instruction */
    double watched_seconds;
    double overhead_percent;
    uint64_t sample_bytes; /* 0 if every call was traced */

    uint64_t rss_bytes, swap_bytes;
    int64_t rss_change;
    uint64_t memory_limit, memory_charged; /* of its cgroup; both 0 without a limit */
    uint32_t threads;
    struct heap_summary heap;
    struct tracing_statistics statistics;

    GArray *categories; /* struct category; their resident bytes add up to rss_bytes */
    GArray *sites;      /* struct site, in the order in which reports rank them */
    GArray *map;        /* struct map_entry, in address order */
    GPtrArray *notes;   /* sentences on what this snapshot could not see */
    const char *conclusion;

    GStringChunk *strings; /* owns every string above */
};

/* The kernel's own memory is reported as a process. */
static inline bool process_is_kernel(const struct process_snapshot *process)
{
    return process->pid == 0;
}

bool process_has_calls_traced(const struct process_snapshot *process);

/* It is from an earlier level, and no longer kept up to date. */
static inline bool site_is_frozen(const struct process_snapshot *process, const struct site *site)
{
    return site->kind == (process->level == LEVEL_MINIMAL ? SITE_MALLOC : SITE_PAGES);
}

struct snapshot {
    double elapsed_seconds;
    int64_t unix_time_ms;
    uint64_t tracer_rss_bytes;
    GPtrArray *processes;         /* struct process_snapshot */
    struct scope_snapshot *scope; /* NULL unless the target is a set of processes */
};
typedef struct snapshot Snapshot;

/* Snapshots and process snapshots are reference counted, and start with empty arrays. */
struct snapshot *snapshot_new(void);
struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_unref)

struct process_snapshot *process_snapshot_new(void);
struct process_snapshot *process_snapshot_ref(struct process_snapshot *process);
void process_snapshot_unref(struct process_snapshot *process);

/* The process's own copy of a string; equal strings are one pointer. NULL stays NULL. */
const char *process_snapshot_string(struct process_snapshot *process, const char *text);
void process_snapshot_note(struct process_snapshot *process, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
/* The bytes and the number of its live blocks. They are known at level summary too. */
struct category_detail process_snapshot_live_heap(const struct process_snapshot *process);
/* NULL if there is no such category. */
struct category *process_snapshot_category(const struct process_snapshot *process,
                                           const char *name);
