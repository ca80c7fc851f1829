#include "symbols/symbolizer.h"

#include "symbols/kallsyms.h"
#include "symbols/module_frames.h"
#include "symbols/perf_map.h"
#include "target/files.h"

#include <fcntl.h>

/* The names in one space of addresses: a module, the kernel, or a process's code in no file. */
struct book {
    GHashTable *chains; /* from address to struct backtrace, with the functions inlined there */
    GArray *wanted;     /* the addresses whose chain is still NULL */
    enum frame_kind kind;
    struct module *module; /* which owns the book */
    struct module_troubles troubles;
};

struct symbolizer {
    GQuark key; /* of our book in each module */
    struct book *kernel;
    struct debuginfod *debuginfod;
};

/* One call. Addresses in a process are reused, so their names are not kept beyond it. */
struct batch {
    struct symbolizer *symbolizer;
    struct book *loose[FRAME_JAVA + 1]; /* by kind */
    GPtrArray *wanting;                 /* the books with wanted addresses */
};

static void release_chain(void *chain)
{
    if (chain)
        backtrace_unref(chain);
}

static struct book *book_new(enum frame_kind kind, struct module *module)
{
    struct book *book = g_new0(struct book, 1);
    book->chains = g_hash_table_new_full(NULL, NULL, NULL, release_chain);
    book->kind = kind;
    book->module = module;
    return book;
}

static void book_free(void *data)
{
    struct book *book = data;
    g_hash_table_unref(book->chains);
    g_free(book);
}

struct symbolizer *symbolizer_new(void)
{
    struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);
    g_autofree char *key = g_strdup_printf("symbolizer %p", (void *)symbolizer);
    symbolizer->key = g_quark_from_string(key);
    symbolizer->kernel = book_new(FRAME_KERNEL, NULL);
    symbolizer->debuginfod = debuginfod_new();
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    book_free(symbolizer->kernel);
    debuginfod_free(symbolizer->debuginfod);
    g_free(symbolizer);
}

static struct book *book_of(struct batch *batch, const struct location *location)
{
    if (location->module) {
        struct book *book = module_get_data(location->module, batch->symbolizer->key);
        if (!book) {
            book = book_new(FRAME_NATIVE, location->module);
            module_set_data(location->module, batch->symbolizer->key, book, book_free);
        }
        return book;
    }
    if (location->kind == FRAME_KERNEL)
        return batch->symbolizer->kernel;
    if (!batch->loose[location->kind])
        batch->loose[location->kind] = book_new(location->kind, NULL);
    return batch->loose[location->kind];
}

static void want(struct batch *batch, const struct location *location)
{
    struct book *book = book_of(batch, location);
    if (g_hash_table_contains(book->chains, (void *)location->address))
        return;
    g_hash_table_insert(book->chains, (void *)location->address, NULL);
    if (!book->wanted) {
        book->wanted = g_array_new(FALSE, FALSE, sizeof location->address);
        g_ptr_array_add(batch->wanting, book);
    }
    g_array_append_val(book->wanted, location->address);
}

static void name_without_module(enum frame_kind kind, struct target *target,
                                struct addresses addresses, struct backtrace **chains)
{
    g_autofree struct frame **frames = g_new(struct frame *, addresses.count);
    if (kind == FRAME_KERNEL) {
        autoclose int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
        kallsyms_name(fd, addresses, frames);
    } else if (kind == FRAME_JIT) {
        autoclose int fd = perf_map_open(target);
        perf_map_name(fd, addresses, frames);
    } else {
        for (size_t i = 0; i < addresses.count; i++)
            frames[i] = frame_new(&(struct frame){.kind = kind, .address = addresses.values[i]});
    }
    for (size_t i = 0; i < addresses.count; i++) {
        chains[i] = backtrace_new(&frames[i], 1, true);
        frame_unref(frames[i]);
    }
}

static int compare_addresses(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static void fill(struct book *book, const struct debug_search *search)
{
    g_autoptr(GArray) wanted = g_steal_pointer(&book->wanted);
    g_array_sort(wanted, compare_addresses);
    struct addresses addresses = {&g_array_index(wanted, uint64_t, 0), wanted->len};
    g_autofree struct backtrace **chains = g_new(struct backtrace *, addresses.count);
    if (book->module)
        module_frames_name(search, book->module, &book->troubles, addresses, chains);
    else
        name_without_module(book->kind, search->target, addresses, chains);
    for (size_t i = 0; i < addresses.count; i++)
        g_hash_table_insert(book->chains, (void *)addresses.values[i], chains[i]);
}

/* A compiler may split a function into parts that jump to each other. */
static bool is_one_function(const struct frame *first, const struct frame *second)
{
    return first->function && g_strcmp0(first->function, second->function) == 0;
}

static struct backtrace *assemble(struct batch *batch, const struct stack *stack,
                                  GPtrArray *scratch)
{
    g_ptr_array_set_size(scratch, 0);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct location *location = stack->locations[i];
        if (location->named) {
            g_ptr_array_add(scratch, location->named);
            continue;
        }
        const struct backtrace *chain =
            g_hash_table_lookup(book_of(batch, location)->chains, (void *)location->address);
        if (location->tail_call && scratch->len &&
            is_one_function(chain->frames[chain->depth - 1], scratch->pdata[scratch->len - 1]))
            continue;
        for (uint32_t j = 0; j < chain->depth; j++)
            g_ptr_array_add(scratch, chain->frames[j]);
    }
    struct frame **frames = (struct frame **)scratch->pdata;
    /* A system call's name may have been put above the frames that the kernel gave. */
    uint32_t kept = 0;
    while (kept < stack->depth && stack->locations[kept]->named)
        kept++;
    size_t skipped = kallsyms_count_tracing_frames(frames + kept, scratch->len - kept);
    g_ptr_array_remove_range(scratch, kept, skipped);
    return backtrace_new(frames, scratch->len, stack->complete);
}

void symbolizer_name(struct symbolizer *symbolizer, struct target *target,
                     const struct stack *const *stacks, size_t count, struct backtrace **backtraces)
{
    struct progress progress = progress_begin();
    g_autoptr(GPtrArray) wanting = g_ptr_array_new();
    struct batch batch = {.symbolizer = symbolizer, .wanting = wanting};
    for (size_t i = 0; i < count; i++)
        for (uint32_t j = 0; j < stacks[i]->depth; j++)
            if (!stacks[i]->locations[j]->named)
                want(&batch, stacks[i]->locations[j]);

    struct debug_search search = {target, symbolizer->debuginfod, &progress};
    for (unsigned i = 0; i < wanting->len; i++)
        fill(wanting->pdata[i], &search);
    progress_clear(&progress);

    g_autoptr(GPtrArray) scratch = g_ptr_array_sized_new(1);
    for (size_t i = 0; i < count; i++)
        backtraces[i] = assemble(&batch, stacks[i], scratch);
    for (size_t i = 0; i < G_N_ELEMENTS(batch.loose); i++)
        g_clear_pointer(&batch.loose[i], book_free);
}
