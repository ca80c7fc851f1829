#include "kernel/books.h"

#include "kernel/caches.h"
#include "snapshot/snapshot.h"
#include "unwind/site_stack.h"
#include "unwind/tail_calls.h"

#include <unistd.h>

/* Only a flood of garbage stacks makes more ids than this. */
#define MAX_DEFINITIONS (1U << 20)

/* What one of the probes' ids stands for. */
struct definition {
    const struct stack *stack;
    bool has_user_frames;
    struct target *target; /* kept only until the event that follows */
};

struct kernel_books {
    struct ledger *ledger;
    const struct kernel_state *state;
    struct ledger_budget *budget;
    bool split_threads;
    struct stack_table *stacks;
    GHashTable *modules;       /* those that the stacks pass through */
    GHashTable *definitions;   /* by id */
    GHashTable *cache_numbers; /* from a name to site_key.cache */
    GArray *waiting;           /* struct ledger_event */
    uint64_t events, losses;

    GMutex lock;   /* the writer takes it to add a site */
    GArray *sites; /* struct kernel_site */
};

static void definition_free(void *data)
{
    struct definition *definition = data;
    g_clear_pointer(&definition->target, target_unref);
    g_free(definition);
}

static void site_clear(void *site)
{
    g_clear_pointer(&((struct kernel_site *)site)->target, target_unref);
}

struct kernel_books *kernel_books_new(const struct kernel_state *state,
                                      struct ledger_budget *budget, bool split_threads)
{
    struct kernel_books *books = g_new(struct kernel_books, 1);
    *books = (struct kernel_books){
        .ledger = ledger_new(budget, getpagesize()),
        .state = state,
        .budget = budget,
        .split_threads = split_threads,
        .stacks = stack_table_new(),
        .modules = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)module_unref, NULL),
        .definitions = g_hash_table_new_full(NULL, NULL, NULL, definition_free),
        .cache_numbers = g_hash_table_new(NULL, NULL),
        .waiting = g_array_new(FALSE, FALSE, sizeof(struct ledger_event)),
        .sites = g_array_new(FALSE, FALSE, sizeof(struct kernel_site)),
    };
    g_array_set_clear_func(books->sites, site_clear);
    return books;
}

void kernel_books_free(struct kernel_books *books)
{
    ledger_free(books->ledger);
    stack_table_free(books->stacks);
    g_hash_table_unref(books->modules);
    g_hash_table_unref(books->definitions);
    g_hash_table_unref(books->cache_numbers);
    g_array_unref(books->waiting);
    g_array_unref(books->sites);
    g_free(books);
}

static void keep_modules(struct kernel_books *books, const struct stack *stack)
{
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        struct module *module = stack->locations[i]->module;
        if (module && !g_hash_table_contains(books->modules, module))
            g_hash_table_add(books->modules, module_ref(module));
    }
}

static void define(struct kernel_books *books, const struct site_event *site,
                   struct unwinder *unwinder, struct target *target)
{
    g_autoptr(GArray) locations = g_array_sized_new(FALSE, FALSE, sizeof(struct location), 64);
    site_stack_locate_kernel(site, locations);
    bool complete = site_stack_locate_user(site, unwinder, locations) &&
                    site->facts.kernel_depth < MAX_KERNEL_FRAMES;
    tail_calls_restore(locations, NULL);

    struct definition definition = {
        .stack = site_stack_intern(books->stacks, books->budget, locations, complete),
        .has_user_frames = locations->len > site->facts.kernel_depth,
    };
    definition.target = definition.has_user_frames ? target_ref(target) : NULL;
    keep_modules(books, definition.stack);
    if (g_hash_table_size(books->definitions) >= MAX_DEFINITIONS)
        g_hash_table_remove_all(books->definitions);
    g_hash_table_insert(books->definitions, (void *)(uintptr_t)site->id,
                        g_memdup2(&definition, sizeof definition));
}

static uint16_t number_of_cache(struct kernel_books *books, const char *cache)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(books->cache_numbers, cache));
    if (!number) {
        number = MIN(g_hash_table_size(books->cache_numbers) + 1, UINT16_MAX);
        g_hash_table_insert(books->cache_numbers, (char *)cache, GUINT_TO_POINTER(number));
    }
    return (uint16_t)number;
}

static uint32_t site_of(struct kernel_books *books, const struct kernel_event *event)
{
    const struct memory_event *memory = &event->memory;
    struct definition unsent = {0};
    struct definition *definition =
        g_hash_table_lookup(books->definitions, (void *)(uintptr_t)memory->site) ?: &unsent;
    const char *cache = cache_name(memory->event.heap, event->cache, memory->size);
    struct site_key key = {
        .stack = definition->stack,
        .kind = SITE_KERNEL,
        .cache = number_of_cache(books, cache),
        .tid = books->split_threads ? memory->event.tid : 0,
    };
    if (books->split_threads || !definition->has_user_frames)
        g_strlcpy(key.thread_name, event->process_name, sizeof key.thread_name);

    /* A reader must never find a site in the ledger that is not listed here. */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&books->lock);
    g_autoptr(Target) target = g_steal_pointer(&definition->target);
    uint32_t number = ledger_site(books->ledger, &key);
    if (number == books->sites->len) {
        struct kernel_site site = {.cache = cache, .target = g_steal_pointer(&target)};
        g_array_append_val(books->sites, site);
    }
    struct kernel_site *site = &g_array_index(books->sites, struct kernel_site, number);
    site->last_pid = (pid_t)event->pid;
    /* Caches share the last number. */
    if (site->cache != cache)
        site->cache = g_intern_static_string(CATEGORY_UNKNOWN);
    return number;
}

static void enter_allocation(struct kernel_books *books, const struct kernel_event *event)
{
    struct ledger_event block = {.kind = LEDGER_ALLOCATE,
                                 .site = site_of(books, event),
                                 .address = event->memory.address,
                                 .size = event->memory.size};
    for (uint32_t i = 0; i < event->count; i++, block.address += event->stride)
        g_array_append_val(books->waiting, block);
}

void kernel_books_enter(struct kernel_books *books, const struct event_header *event,
                        struct unwinder *unwinder, struct target *target)
{
    if (event->kind == EVENT_SITE) {
        define(books, (const void *)event, unwinder, target);
        return;
    }
    books->events++;
    if (event->kind == EVENT_KERNEL_ALLOCATE) {
        enter_allocation(books, (const void *)event);
    } else {
        struct ledger_event release = {.kind = LEDGER_FREE,
                                       .address = ((const struct address_event *)event)->address};
        g_array_append_val(books->waiting, release);
    }
}

void kernel_books_flush(struct kernel_books *books, uint64_t now_ms, uint64_t losses)
{
    if (losses != books->losses && books->state->nobody.last_loss > books->losses)
        g_array_append_vals(books->waiting, &(struct ledger_event){.kind = LEDGER_LOSS}, 1);
    books->losses = losses;
    ledger_apply(books->ledger, (const void *)books->waiting->data, books->waiting->len, now_ms);
    g_array_set_size(books->waiting, 0);
}

struct ledger *kernel_books_ledger(const struct kernel_books *books)
{
    return books->ledger;
}

struct kernel_site kernel_books_site(struct kernel_books *books, uint32_t number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&books->lock);
    struct kernel_site *kept = &g_array_index(books->sites, struct kernel_site, number);
    struct kernel_site site = *kept;
    kept->target = NULL;
    return site;
}

uint64_t kernel_books_events(const struct kernel_books *books)
{
    return books->events;
}
