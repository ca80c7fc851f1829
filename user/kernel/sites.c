#include "kernel/sites.h"

#include "kernel/caches.h"
#include "snapshot/naming.h"

#include <string.h>

static void origin_clear(void *origin)
{
    backtrace_unref(((struct kernel_origin *)origin)->backtrace);
}

GArray *kernel_origins_new(void)
{
    GArray *origins = g_array_new(FALSE, FALSE, sizeof(struct kernel_origin));
    g_array_set_clear_func(origins, origin_clear);
    return origins;
}

/* Releases of the kernel differ in the underscores before these names, and in their endings. */
static bool is_one_of(const struct frame *frame, const char *const *prefixes)
{
    return frame->function &&
           has_any_prefix(frame->function + strspn(frame->function, "_"), prefixes);
}

static bool is_allocator(const struct frame *frame)
{
    static const char *const allocators[] = {
        "kmalloc",      "kvmalloc",       "krealloc",    "kmem_cache_alloc",
        "kmemdup",      "kstrdup",        "alloc_pages", "alloc_frozen_",
        "folio_alloc",  "get_free_pages", "pcpu_alloc",  "get_zeroed_page",
        "alloc_percpu", "vmalloc",        "vzalloc",     NULL,
    };
    return is_one_of(frame, allocators);
}

static bool takes_pages_to_hand_out(const struct frame *frame)
{
    static const char *const takers[] = {
        "alloc_slab_page", "allocate_slab", "new_slab",      "slab_alloc",
        "cache_grow",      "kmalloc_large", "pcpu_populate", NULL,
    };
    return is_one_of(frame, takers);
}

struct kernel_origin kernel_origin_of(struct backtrace *backtrace, const char *cache,
                                      const char *thread_name, const struct category_rules *rules)
{
    struct kernel_origin origin = {.cache = cache};
    uint32_t depth = backtrace_kernel_depth(backtrace), skipped = 0;
    for (uint32_t i = 0; i < depth; i++) {
        const struct frame *frame = backtrace->frames[i];
        origin.feeds_allocator |=
            g_str_equal(cache, CATEGORY_KERNEL_PAGES) && takes_pages_to_hand_out(frame);
        if (!origin.module && g_strcmp0(frame->module, "kernel") != 0)
            origin.module = frame->module;
    }
    while (skipped + 1 < depth && is_allocator(backtrace->frames[skipped]))
        skipped++;
    origin.backtrace =
        backtrace_new(backtrace->frames + skipped, backtrace->depth - skipped, backtrace->complete);
    backtrace_unref(backtrace);

    struct rule_subject subject = {SITE_KERNEL, origin.backtrace, thread_name, NULL};
    origin.category = category_rules_match(rules, RULES_USER, &subject) ?: cache;
    return origin;
}

struct newcomer {
    const struct site_key *key;
    struct kernel_site site;
    struct backtrace *backtrace;
};

/* Names, in one batch, all those that have no names yet and whose files are the target's. */
static void name_stacks(struct newcomer *newcomers, guint count, struct symbolizer *symbolizer,
                        struct target *target, struct target *self)
{
    g_autoptr(GPtrArray) stacks = g_ptr_array_new();
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (struct newcomer *next = newcomers; next < newcomers + count; next++) {
        if (!next->backtrace && next->site.target == target) {
            g_ptr_array_add(stacks, (void *)next->key->stack);
            g_ptr_array_add(chosen, next);
        }
    }
    g_autofree struct backtrace **backtraces = g_new(struct backtrace *, stacks->len);
    symbolizer_name(symbolizer, target ?: self, (const struct stack *const *)stacks->pdata,
                    stacks->len, backtraces);
    for (guint i = 0; i < chosen->len; i++)
        ((struct newcomer *)chosen->pdata[i])->backtrace = backtraces[i];
}

void kernel_origins_update(GArray *origins, const struct ledger_cut *cut,
                           struct kernel_books *books, struct symbolizer *symbolizer,
                           struct target *self, const struct category_rules *rules)
{
    guint first = origins->len, count = cut->sites->len - first;
    g_autofree struct newcomer *newcomers = g_new0(struct newcomer, count);
    for (guint i = 0; i < count; i++) {
        newcomers[i].key = &g_array_index(cut->sites, struct site_totals, first + i).key;
        newcomers[i].site = kernel_books_site(books, first + i);
        if (!newcomers[i].key->stack)
            newcomers[i].backtrace = backtrace_new(NULL, 0, false);
    }
    /* Those with a target go first: the names that they teach may serve the others. */
    for (guint i = 0; i < count; i++) {
        if (!newcomers[i].backtrace && newcomers[i].site.target)
            name_stacks(newcomers + i, count - i, symbolizer, newcomers[i].site.target, self);
    }
    name_stacks(newcomers, count, symbolizer, NULL, self);

    for (struct newcomer *next = newcomers; next < newcomers + count; next++) {
        struct kernel_origin origin =
            kernel_origin_of(next->backtrace, next->site.cache,
                             next->key->tid ? next->key->thread_name : NULL, rules);
        g_array_append_val(origins, origin);
        g_clear_pointer(&next->site.target, target_unref);
    }
}
