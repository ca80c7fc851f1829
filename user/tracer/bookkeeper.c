#include "tracer/bookkeeper.h"

#include "base/sampling.h"
#include "sampler/state.h"
#include "unwind/site_stack.h"
#include "unwind/tail_calls.h"

#include <string.h>
#include <sys/syscall.h>

/* Beyond this many ids the oldest are forgotten, which only a flood of garbage stacks can cause. */
#define MAX_SITE_IDS (1U << 22)

struct bookkeeper *bookkeeper_new(struct image *image, struct registry *registry,
                                  struct shared_state *shared, int slot, bool split_threads)
{
    struct bookkeeper *keeper = g_new0(struct bookkeeper, 1);
    keeper->image = image;
    keeper->split_threads = split_threads;
    keeper->sites = g_hash_table_new(NULL, NULL);
    keeper->earlier_sites = g_hash_table_new(NULL, NULL);
    keeper->system_call_frames =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    code_tracker_init(&keeper->code, image, registry, shared, slot);
    return keeper;
}

void bookkeeper_free(struct bookkeeper *keeper)
{
    bookkeeper_flush(keeper);
    code_tracker_clear(&keeper->code);
    g_hash_table_unref(keeper->sites);
    g_hash_table_unref(keeper->earlier_sites);
    g_hash_table_unref(keeper->system_call_frames);
    image_unref(keeper->image);
    g_free(keeper);
}

void bookkeeper_flush(struct bookkeeper *keeper)
{
    if (keeper->waiting_count)
        ledger_apply(keeper->image->ledger, keeper->waiting, keeper->waiting_count, keeper->now_ms);
    keeper->waiting_count = 0;
}

static void post(struct bookkeeper *keeper, struct ledger_event event)
{
    keeper->waiting[keeper->waiting_count++] = event;
    if (keeper->waiting_count == LEDGER_BATCH)
        bookkeeper_flush(keeper);
}

static void location_clear(void *location)
{
    g_clear_pointer(&((struct location *)location)->named, frame_unref);
}

/* The frames first seen serve for every later call: those of the hook itself move whenever the
 * kernel rebuilds its trampoline, which would split each site in two. */
static const GArray *system_call_frames(struct bookkeeper *keeper, const struct site_event *site)
{
    unsigned number = site->facts.system_call - 1U;
    GArray *frames = g_hash_table_lookup(keeper->system_call_frames, GUINT_TO_POINTER(number));
    if (frames)
        return frames;
    const char *name = number == SYS_mmap     ? "sys_mmap"
                       : number == SYS_mremap ? "sys_mremap"
                       : number == SYS_brk    ? "sys_brk"
                                              : "sys_madvise";
    struct location call = {.kind = FRAME_KERNEL,
                            .named = frame_new(&(struct frame){
                                .kind = FRAME_KERNEL, .function = name, .module = "kernel"})};
    frames = g_array_new(FALSE, FALSE, sizeof(struct location));
    g_array_set_clear_func(frames, location_clear);
    g_array_append_val(frames, call);
    site_stack_locate_kernel(site, frames);
    g_hash_table_insert(keeper->system_call_frames, GUINT_TO_POINTER(number), frames);
    return frames;
}

/* Stacks are the same with --inject as without. Returns whether the sampler was among the callers,
 * which it is not if a signal interrupted it. */
static bool hide_sampler(GArray *locations)
{
    bool is_caller = false;
    for (guint i = locations->len; i-- > 0;) {
        const struct location *location = &g_array_index(locations, struct location, i);
        is_caller &= !location->signal_return;
        if (location->module && g_str_equal(module_name(location->module), SAMPLER_NAME)) {
            is_caller = true;
            g_array_remove_index(locations, i);
        }
    }
    return is_caller;
}

/* NULL for a new stack once the budget admits no more sites. */
static const struct stack *stack_of(struct bookkeeper *keeper, const struct site_event *site,
                                    bool *in_sampler)
{
    g_autoptr(GArray) locations = g_array_sized_new(FALSE, FALSE, sizeof(struct location), 64);
    if (site->facts.system_call) {
        const GArray *frames = system_call_frames(keeper, site);
        g_array_append_vals(locations, frames->data, frames->len);
    } else {
        site_stack_locate_kernel(site, locations);
    }
    struct image *image = keeper->image;
    bool complete = site_stack_locate_user(site, keeper->code.unwinder, locations);
    *in_sampler = hide_sampler(locations);
    tail_calls_restore(locations, site->facts.source == SOURCE_CALL ? image->allocators : NULL);
    return site_stack_intern(image->stacks, image->budget, locations, complete);
}

static void age_site_ids(struct bookkeeper *keeper)
{
    g_hash_table_unref(keeper->earlier_sites);
    keeper->earlier_sites = keeper->sites;
    keeper->sites = g_hash_table_new(NULL, NULL);
}

static void define_site(struct bookkeeper *keeper, const struct site_event *site)
{
    static const enum site_kind kinds[] = {
        [SOURCE_CALL] = SITE_MALLOC, [SOURCE_MAPPING] = SITE_MMAP, [SOURCE_FAULT] = SITE_PAGES};
    bool in_sampler;
    const struct stack *stack = stack_of(keeper, site, &in_sampler);
    struct site_key key = {
        .stack = stack,
        .kind = kinds[site->facts.source],
        .heap = site->facts.heap,
        .allocator = keeper->code.allocator_index[site->facts.allocator],
        .tag = site->facts.tag,
        .in_allocator =
            site->facts.in_allocator || (in_sampler && site->facts.source != SOURCE_CALL),
    };
    if (key.kind == SITE_MALLOC)
        key.sample_bytes = keeper->sample_bytes;
    if (keeper->split_threads) {
        key.tid = site->event.tid;
        g_strlcpy(key.thread_name, site->thread_name, sizeof key.thread_name);
    }
    if (g_hash_table_size(keeper->sites) >= MAX_SITE_IDS)
        age_site_ids(keeper);
    g_hash_table_insert(keeper->sites, (void *)(uintptr_t)site->id,
                        GUINT_TO_POINTER(ledger_site(keeper->image->ledger, &key) + 1));
    keeper->image->counters.stacks_missed += site->copy_size > 0;
    keeper->image->counters.rules = unwinder_rule_count(keeper->code.unwinder);
}

/* An event whose stack could not be sent still counts, under a site with no stack. */
static uint32_t site_of(struct bookkeeper *keeper, const struct memory_event *memory,
                        enum site_kind kind)
{
    keeper->image->counters.stacks++;
    void *id = (void *)(uintptr_t)memory->site;
    void *found = g_hash_table_lookup(keeper->sites, id);
    if (found || (found = g_hash_table_lookup(keeper->earlier_sites, id)))
        return GPOINTER_TO_UINT(found) - 1;
    struct site_key key = {.kind = kind};
    if (kind == SITE_MALLOC) {
        key.heap = memory->event.heap;
        key.sample_bytes = keeper->sample_bytes;
    }
    return ledger_site(keeper->image->ledger, &key);
}

/* How each of the probes' plain events reads in the ledger. */
static const struct translation {
    enum ledger_event_kind kind;
    bool sized, has_site;
    enum site_kind site_kind;
} translations[] = {
    [EVENT_FREE] = {.kind = LEDGER_FREE},
    [EVENT_HOLD_BLOCK] = {.kind = LEDGER_HOLD_BLOCK},
    [EVENT_RELEASE_BLOCK] = {.kind = LEDGER_RELEASE_BLOCK},
    [EVENT_RESTORE_BLOCK] = {.kind = LEDGER_RESTORE_BLOCK},
    [EVENT_RELEASE_RANGE] = {.kind = LEDGER_RELEASE_RANGE},
    [EVENT_RESTORE_RANGE] = {.kind = LEDGER_RESTORE_RANGE},
    [EVENT_ALLOCATE] = {LEDGER_ALLOCATE, true, true, SITE_MALLOC},
    [EVENT_REALLOCATE] = {LEDGER_ALLOCATE, true, true, SITE_MALLOC},
    [EVENT_HOLD_RANGE] = {.kind = LEDGER_HOLD_RANGE, .sized = true},
    [EVENT_MOVE_RANGE] = {LEDGER_MOVE_RANGE, true, true, SITE_MMAP},
    [EVENT_MAP] = {LEDGER_MAP, true, true, SITE_MMAP},
    [EVENT_PROTECT] = {.kind = LEDGER_PROTECT, .sized = true},
    [EVENT_TOUCH] = {LEDGER_TOUCH, true, true, SITE_PAGES},
    [EVENT_DISCARD] = {.kind = LEDGER_DISCARD, .sized = true},
};

static void enter_memory(struct bookkeeper *keeper, const struct event_header *event)
{
    const struct translation *translation = &translations[event->kind];
    const struct memory_event *memory = (const void *)event;
    if (event->kind == EVENT_REALLOCATE)
        post(keeper, (struct ledger_event){.kind = LEDGER_RELEASE_BLOCK, .tid = event->tid});
    post(keeper,
         (struct ledger_event){
             .kind = translation->kind,
             .heap = event->heap,
             .accessible = event->accessible,
             .tid = event->tid,
             .address = ((const struct address_event *)event)->address,
             .size = translation->sized ? memory->size : 0,
             .site = translation->has_site ? site_of(keeper, memory, translation->site_kind) : 0,
         });

    struct image_counters *counters = &keeper->image->counters;
    counters->events++;
    if (translation->kind == LEDGER_ALLOCATE)
        counters->allocated_bytes +=
            sampling_scale(memory->size, sampling_weight(memory->size, keeper->sample_bytes));
}

void bookkeeper_enter(struct bookkeeper *keeper, const struct event_header *event)
{
    if (event->kind == EVENT_RUNTIME) {
        code_tracker_notice(&keeper->code, ((const struct address_event *)event)->address);
    } else if (event->kind < EVENT_SITE) {
        enter_memory(keeper, event);
    } else if (event->kind == EVENT_SITE) {
        define_site(keeper, (const void *)event);
    } else if (event->kind == EVENT_CODE) {
        code_tracker_add(&keeper->code, (const void *)event);
    } else {
        const struct life_event *gone = (const void *)event;
        code_tracker_remove(&keeper->code, gone->start, gone->end, gone->space);
        age_site_ids(keeper);
    }
}

void bookkeeper_enter_loss(struct bookkeeper *keeper)
{
    post(keeper, (struct ledger_event){.kind = LEDGER_LOSS});
    bookkeeper_flush(keeper);
}
