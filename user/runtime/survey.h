/* One look at a process, which its runtimes add their knowledge to. */
#pragma once

#include "target/maps.h"
#include "target/residency.h"

enum label_kind {
    LABEL_PLAIN,
    LABEL_STACK, /* of the thread tid; the owner is then worded for it, with its name */
    LABEL_HEAP,  /* blocks and free memory, which the runtime can walk */
    LABEL_BLOCK, /* a mapping that an allocator made for a single block */
};

/* A range may cover several mappings or a part of one, and is rounded outwards to pages. Where two
 * labels overlap, the earlier one holds. */
struct label {
    enum label_kind kind;
    uint64_t start, end;
    const char *category;
    const char *owner;       /* in words, for the map; may be NULL */
    pid_t tid;               /* in our pid namespace; 0 for none */
    struct runtime *runtime; /* filled in by survey_label() */
};

struct thread {
    pid_t tid, inner_tid; /* in our pid namespace, and in its own */
    const char *name;
};

struct survey {
    struct target *target;
    const GArray *mappings;      /* struct mapping, with usage */
    struct residency *residency; /* reads memory without making any of it resident */
    GArray *threads;             /* struct thread */
    GArray *labels;              /* struct label */
    uint32_t arenas;
    struct runtime *surveyor; /* whose turn it is */
    GStringChunk *strings;
};

/* Lists the threads. The rest is borrowed. */
struct survey *survey_new(struct target *target, const GArray *mappings,
                          struct residency *residency);
void survey_free(struct survey *survey);

/* Both copy their strings. A runtime may know more of a name than the kernel's 15 bytes. */
void survey_label(struct survey *survey, const struct label *label);
void survey_name_thread(struct survey *survey, struct thread *thread, const char *name);

/* Each returns NULL if there is no such living thread. */
struct thread *survey_thread(const struct survey *survey, pid_t tid);
struct thread *survey_inner_thread(const struct survey *survey, pid_t inner_tid);
