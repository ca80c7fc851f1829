#include "snapshot/origins.h"

#include "runtime/runtime.h"

static void origin_clear(void *data)
{
    struct origin *origin = data;
    backtrace_unref(origin->backtrace);
    g_free(origin->placed);
}

GArray *origins_new(void)
{
    GArray *origins = g_array_new(FALSE, FALSE, sizeof(struct origin));
    g_array_set_clear_func(origins, origin_clear);
    return origins;
}

bool observation_has_allocator(const struct observation *observation)
{
    for (guint i = 0; observation->allocators && i < observation->allocators->len; i++) {
        if (!((const struct allocator *)observation->allocators->pdata[i])->is_pool)
            return true;
    }
    return false;
}

static bool is_in_module(const struct allocator *allocator, const struct frame *frame)
{
    return frame->kind == FRAME_NATIVE &&
           g_strcmp0(frame->module_path, module_path(allocator->module)) == 0;
}

static bool is_in_entry(const struct allocator *allocator, const struct frame *frame)
{
    for (guint i = 0; i < allocator->entries->len; i++) {
        const struct code_range *entry = &g_array_index(allocator->entries, struct code_range, i);
        if (frame->address >= entry->start && frame->address < entry->end)
            return is_in_module(allocator, frame);
    }
    return false;
}

static bool is_entry_frame(const GPtrArray *allocators, const struct frame *frame, bool of_pool)
{
    for (guint i = 0; allocators && i < allocators->len; i++) {
        const struct allocator *allocator = allocators->pdata[i];
        if (allocator->is_pool == of_pool && is_in_entry(allocator, frame))
            return true;
    }
    return false;
}

/* One entry point may call another, as an allocator's operator new calls its malloc. */
static struct backtrace *start_at_caller(struct backtrace *backtrace, const GPtrArray *allocators,
                                         bool of_pool)
{
    uint32_t skipped = 0;
    while (skipped < backtrace->depth &&
           is_entry_frame(allocators, backtrace->frames[skipped], of_pool))
        skipped++;
    if (skipped == 0 || skipped == backtrace->depth)
        return backtrace;
    struct backtrace *shorter =
        backtrace_new(backtrace->frames + skipped, backtrace->depth - skipped, backtrace->complete);
    backtrace_unref(backtrace);
    return shorter;
}

/* The code that a signal interrupted did not ask for its handler's memory. */
static struct backtrace *cut_at_signal(struct backtrace *backtrace, const struct stack *stack)
{
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const struct location *location = stack->locations[i];
        for (uint32_t depth = 0; location->signal_return && depth < backtrace->depth; depth++) {
            if (backtrace->frames[depth]->address == location->address)
                return backtrace_new(backtrace->frames, depth, backtrace->complete);
        }
    }
    return backtrace_ref(backtrace);
}

static bool passes_allocator(const struct backtrace *backtrace, const GPtrArray *allocators)
{
    for (guint i = 0; allocators && i < allocators->len; i++) {
        const struct allocator *allocator = allocators->pdata[i];
        for (uint32_t k = 0; !allocator->is_pool && k < backtrace->depth; k++) {
            const struct frame *frame = backtrace->frames[k];
            if (allocator->fills_module ? is_in_module(allocator, frame)
                                        : is_in_entry(allocator, frame))
                return true;
        }
    }
    return false;
}

static const char *ask_runtimes(const GPtrArray *runtimes, const struct site_key *key,
                                const struct backtrace *backtrace)
{
    const char *category = NULL;
    for (guint i = 0; runtimes && !category && i < runtimes->len; i++) {
        struct runtime *runtime = runtimes->pdata[i];
        if (runtime->type->site_category)
            category = runtime->type->site_category(runtime, key, backtrace);
    }
    /* A library that is closed takes its runtime, and the runtime's strings, with it. */
    return g_intern_string(category);
}

static struct origin make_origin(const struct site_key *key, struct backtrace *backtrace,
                                 const struct category_rules *rules,
                                 const struct observation *observation)
{
    if (key->kind == SITE_MALLOC)
        backtrace = start_at_caller(backtrace, observation->allocators, key->heap != 0);
    g_autofree char *thread_name = g_strndup(key->thread_name, sizeof key->thread_name);
    struct rule_subject subject = {key->kind, backtrace, key->tid ? thread_name : NULL, NULL};
    const char *by_user = category_rules_match(rules, RULES_USER, &subject);
    struct backtrace *callers = cut_at_signal(backtrace, key->stack);
    subject.backtrace = callers;
    const char *built_in = category_rules_match(rules, RULES_BUILT_IN, &subject);

    const char *category = by_user ? by_user : ask_runtimes(observation->runtimes, key, callers);
    category = category ? category : built_in;
    category = category ? category : category_rules_requester(rules, callers);
    struct origin origin = {
        .backtrace = backtrace,
        .category = category ? category : CATEGORY_UNKNOWN,
        .by_user = by_user != NULL,
        /* An allocator may start a thread or load a library, and that is no heap. */
        .makes_heap = key->kind == SITE_MMAP && !built_in &&
                      (key->in_allocator || passes_allocator(callers, observation->allocators)),
    };
    backtrace_unref(callers);
    return origin;
}

void origins_update(GArray *origins, const struct ledger_cut *cut, struct target *target,
                    struct symbolizer *symbolizer, struct link_name *link,
                    const struct category_rules *rules, const struct observation *observation)
{
    if (origins->len >= cut->sites->len)
        return;
    const struct site_totals *sites = &g_array_index(cut->sites, struct site_totals, origins->len);
    guint count = cut->sites->len - origins->len, named = 0;
    g_autofree const struct stack **stacks = g_new(const struct stack *, count);
    g_autofree struct backtrace **backtraces = g_new0(struct backtrace *, count);
    for (guint i = 0; i < count; i++) {
        if (sites[i].key.stack)
            stacks[named++] = sites[i].key.stack;
    }
    symbolizer_name(symbolizer, target, stacks, named, backtraces);

    struct backtrace **next = backtraces;
    for (guint i = 0; i < count; i++) {
        struct backtrace *backtrace = sites[i].key.stack ? *next++ : backtrace_new(NULL, 0, false);
        struct origin origin =
            make_origin(&sites[i].key, link_name_apply(link, backtrace), rules, observation);
        g_array_append_val(origins, origin);
    }
}
