/* glibc keeps each thread's descriptor at the top of its stack, on a list that also holds the
 * threads that have exited. The kernel knows where a living thread's is, without stopping it. */
#include "runtime/glibc/private.h"

#include "abi.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#define MIN_STACK_SIZE 16384
#define MAX_GUARD_SIZE (1 << 20)

/* struct pthread. What comes before `rest` is the same from release to release. */
struct descriptor {
    uint64_t thread_header[GLIBC_THREAD_HEADER_WORDS];
    uint64_t next, previous;
    int32_t tid, unused;
    uint64_t robust_previous, robust_head[3], cleanup[2];
    uint32_t state, flags;
    uint64_t first_keys[64];
    uint64_t first_keys_address;
    uint64_t rest[95]; /* somewhere in here: the stack's base, and then its size */
};

enum {
    STATE_EXITING = 0x10,
    STATE_RELEASED = 0x20, /* joined, or detached and gone */
};

struct search {
    struct glibc *glibc;
    struct survey *survey;
    GHashTable *seen;
    GArray *pending; /* addresses that may be descriptors */
};

static bool is_descriptor(const struct descriptor *descriptor, uint64_t address)
{
    return descriptor->first_keys_address == address + offsetof(struct descriptor, first_keys);
}

static bool find_stack(const struct survey *survey, const struct descriptor *descriptor,
                       struct label *stack)
{
    uint64_t inside = descriptor->first_keys_address;
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(descriptor->rest); i++) {
        uint64_t base = descriptor->rest[i], size = descriptor->rest[i + 1];
        if (base < inside && size >= MIN_STACK_SIZE &&
            base + size - inside < MIN_STACK_SIZE + MAX_TLS_ABOVE_THREAD &&
            maps_find(survey->mappings, base)) {
            stack->start = base;
            stack->end = base + size;
            return true;
        }
    }
    return false;
}

static void label_stack(struct search *search, const struct descriptor *descriptor, pid_t tid)
{
    struct label stack = {.kind = LABEL_STACK, .category = CATEGORY_THREAD, .tid = tid};
    if (!find_stack(search->survey, descriptor, &stack))
        return;
    if (!tid && descriptor->tid > 0) {
        const struct thread *thread = survey_inner_thread(search->survey, descriptor->tid);
        stack.tid = thread ? thread->tid : 0;
    }
    if (stack.tid || descriptor->tid > 0) {
        stack.owner = "stack of a thread";
    } else if ((descriptor->state & (STATE_EXITING | STATE_RELEASED)) == STATE_EXITING) {
        stack.owner = "stack of a thread that exited and was never joined";
        search->glibc->unjoined_count++;
        search->glibc->unjoined_bytes += stack.end - stack.start;
    } else {
        stack.owner = "stack kept for reuse";
    }
    survey_label(search->survey, &stack);
}

static void try_descriptor(struct search *search, uint64_t address, pid_t tid)
{
    struct descriptor descriptor = {0};
    if (address % sizeof address || !g_hash_table_add(search->seen, (void *)address))
        return;
    residency_read_some(search->survey->residency, address, &descriptor, sizeof descriptor);
    if (!is_descriptor(&descriptor, address))
        return;
    label_stack(search, &descriptor, tid);
    uint64_t links[] = {descriptor.next - offsetof(struct descriptor, next),
                        descriptor.previous - offsetof(struct descriptor, next)};
    g_array_append_vals(search->pending, links, G_N_ELEMENTS(links));
}

static void try_living_thread(struct search *search, pid_t tid)
{
    uint64_t head = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &head, &size) == 0 && head)
        try_descriptor(search, head - offsetof(struct descriptor, robust_head), tid);
}

/* No living thread need be on the list of those that have exited. */
static void try_top_of(struct search *search, const struct mapping *stack)
{
    /* Thread-local storage may lie above the descriptor, with pages that were never touched. */
    uint64_t words[512],
        lowest = stack->end - (MAX_TLS_ABOVE_THREAD ? MIN_STACK_SIZE : sizeof words);
    for (uint64_t start = lowest; start < stack->end; start += sizeof words) {
        if (!residency_read(search->survey->residency, start, words, sizeof words))
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
            uint64_t address = words[i] - offsetof(struct descriptor, first_keys);
            if (address + offsetof(struct descriptor, first_keys_address) ==
                start + i * sizeof *words)
                try_descriptor(search, address, 0);
        }
    }
}

static bool may_be_stack(const struct mapping *below, const struct mapping *mapping)
{
    bool guarded = below->end == mapping->start && below->protection == PROT_NONE &&
                   below->end - below->start <= MAX_GUARD_SIZE;
    /* From Linux 6.7 on, MAP_STACK forbids huge pages, and so marks a stack that has no guard. */
    return !mapping->inode && mapping->end - mapping->start >= MIN_STACK_SIZE &&
           (guarded || mapping->huge_forbidden);
}

void glibc_survey_threads(struct glibc *glibc, struct survey *survey)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct search search = {glibc, survey, seen, pending};
    for (guint i = 0; i < survey->threads->len; i++)
        try_living_thread(&search, g_array_index(survey->threads, struct thread, i).tid);
    const struct mapping *mappings = (const struct mapping *)survey->mappings->data;
    for (guint i = 1; i < survey->mappings->len; i++) {
        if (may_be_stack(&mappings[i - 1], &mappings[i]))
            try_top_of(&search, &mappings[i]);
    }
    for (guint i = 0; i < pending->len; i++)
        try_descriptor(&search, g_array_index(pending, uint64_t, i), 0);
}
