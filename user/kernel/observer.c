#include "kernel/observer.h"

#include "analysis/categories.h"
#include "analysis/history.h"
#include "base/units.h"
#include "kernel/caches.h"
#include "kernel/sites.h"
#include "snapshot/census.h"
#include "snapshot/naming.h"
#include "snapshot/notes.h"

#include <math.h>
#include <unistd.h>

/* /proc/slabinfo counts the slabs that a CPU holds as full, so it sees growth this much late. */
#define SLACK_PER_CPU (256 * KB)

struct kernel_observer {
    struct kernel_observer_options options;
    struct target *self;
    GArray *origins;
    GHashTable *caches;
    bool has_slabinfo;
    struct history *history;
    uint64_t start_ms;
    double start_busy_seconds;
};

static char *read_proc(const struct kernel_observer *observer, const char *name)
{
    g_autofree char *path = g_build_filename(observer->options.proc, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

/* Of all CPUs together. */
static double busy_seconds(const struct kernel_observer *observer)
{
    g_autofree char *stat = read_proc(observer, "stat");
    if (!stat || !g_str_has_prefix(stat, "cpu "))
        return 0;
    static const bool is_busy[] = {true, true, true, false, false, true, true};
    char *rest = stat + strlen("cpu ");
    uint64_t ticks = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(is_busy); i++)
        ticks += is_busy[i] * g_ascii_strtoull(rest, &rest, 10);
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

static double overhead(const struct kernel_observer *observer, double watched_seconds)
{
    double cost = (double)observer->options.state->spent_ns / 1e9;
    double total = MAX(busy_seconds(observer) - observer->start_busy_seconds, watched_seconds);
    if (cost == 0)
        return 0;
    return total > cost ? MIN(100 * cost / (total - cost), MAX_SLOWDOWN_PERCENT)
                        : MAX_SLOWDOWN_PERCENT;
}

static void read_caches(struct kernel_observer *observer)
{
    g_autofree char *slabinfo = read_proc(observer, "slabinfo");
    observer->has_slabinfo = slabinfo && *slabinfo;
    if (observer->has_slabinfo)
        caches_update(observer->caches, slabinfo);
}

static void add_kernels_account(const struct kernel_observer *observer,
                                struct process_snapshot *process)
{
    GHashTableIter each;
    void *name, *value;
    for (g_hash_table_iter_init(&each, observer->caches);
         g_hash_table_iter_next(&each, &name, &value);) {
        const struct cache *cache = value;
        categories_add(process, name,
                       &(struct usage){cache->slab_bytes, cache->used_bytes, cache->slab_bytes, 0});
    }
}

static const struct kernel_origin *origin_at(const struct kernel_observer *observer, guint id)
{
    return &g_array_index(observer->origins, struct kernel_origin, id);
}

/* From a name to its struct category_detail, which is new at first. */
static struct category_detail *tally_for(GHashTable *tallies, const char *name)
{
    struct category_detail *tally = g_hash_table_lookup(tallies, name);
    if (!tally)
        g_hash_table_insert(tallies, g_strdup(name), tally = g_new0(struct category_detail, 1));
    return tally;
}

/* Nothing tells which of a cache's sites had the unseen frees, so each may have had them all. */
static uint64_t unconfirmed_bytes(const struct kernel_observer *observer, const char *name,
                                  uint64_t live_in_cache)
{
    const struct cache *cache = g_hash_table_lookup(observer->caches, name);
    bool sees_bulk_frees = observer->options.sees_bulk_frees;
    if (!observer->has_slabinfo || !cache)
        return sees_bulk_frees || g_str_equal(name, CATEGORY_KERNEL_PAGES) ||
                       g_str_equal(name, CATEGORY_PER_CPU)
                   ? 0
                   : live_in_cache;
    return cache_shortfall(cache, live_in_cache,
                           sees_bulk_frees ? SLACK_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN) : 0);
}

static struct site describe_site(const struct kernel_observer *observer, guint id,
                                 const struct site_totals *totals, struct process_snapshot *process)
{
    const struct kernel_origin *origin = origin_at(observer, id);
    struct site site = {
        .id = id,
        .kind = SITE_KERNEL,
        .category = process_snapshot_string(process, origin->category),
        .allocator = process_snapshot_string(process, origin->cache),
        .backtrace = backtrace_ref(origin->backtrace),
        .live_bytes = totals->live_bytes,
        .live_count = totals->live_count,
        .total_bytes = totals->total_bytes,
        .total_count = totals->total_count,
        .peak_bytes = totals->peak_bytes,
        .doubtful_bytes = totals->doubtful_bytes,
    };
    if (*totals->key.thread_name) {
        site.thread_name = process_snapshot_string(process, totals->key.thread_name);
        site.tid =
            (pid_t)totals->key.tid ?: kernel_books_site(observer->options.books, id).last_pid;
    }
    return site;
}

static void count_site(const struct kernel_observer *observer, const struct site *site,
                       struct process_snapshot *process)
{
    const struct kernel_origin *origin = origin_at(observer, site->id);
    struct usage live = {site->live_bytes, site->live_bytes, site->live_bytes, 0};
    bool is_in_account =
        observer->options.whole_machine && g_hash_table_contains(observer->caches, origin->cache);
    if (!is_in_account)
        categories_add(process, site->category, &live);
    else if (origin->category != origin->cache)
        categories_move(process, origin->cache, site->category, &live);
    struct category *category = categories_get(process, site->category);
    category->estimated |= site->estimated && (!is_in_account || origin->category != origin->cache);
    category->malloc_bytes += site->live_bytes;
    category->malloc_count += site->live_count;
}

static void count_module(const struct site *site, const char *module,
                         struct process_snapshot *process)
{
    g_autofree char *label = g_strconcat("module ", module, NULL);
    GArray *details = categories_get(process, site->category)->details;
    for (guint i = 0; details && i < details->len; i++) {
        struct category_detail *detail = &g_array_index(details, struct category_detail, i);
        if (g_str_equal(detail->label, label)) {
            detail->bytes += site->live_bytes;
            detail->count += site->live_count;
            return;
        }
    }
    categories_detail(process, site->category, label, site->live_bytes, site->live_count);
}

static void apply_census(const struct census *census, struct site *site)
{
    if (census->options->older_ms) {
        const struct site_census *old = &census->sites[site->id];
        site->live_bytes = MIN(old->bytes, site->live_bytes);
        site->live_count = MIN((uint64_t)round(old->count), site->live_count);
        site->doubtful_bytes = MIN(site->doubtful_bytes, site->live_bytes);
    }
    site->usage = (struct usage){site->live_bytes, site->live_bytes, site->live_bytes, 0};
    census_describe(census, census->now_ms, site);
}

static void add_sites(const struct kernel_observer *observer, const struct ledger_cut *cut,
                      uint64_t now_ms, struct process_snapshot *process)
{
    const struct site_totals *totals = (const void *)cut->sites->data;
    g_autoptr(GHashTable) live = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint id = 0; id < cut->sites->len; id++)
        tally_for(live, origin_at(observer, id)->cache)->bytes += totals[id].live_bytes;
    struct census *census = census_new(cut, &observer->options.observer, now_ms);
    ledger_visit_blocks(kernel_books_ledger(observer->options.books), census_add_blocks, census);

    for (guint id = 0; id < cut->sites->len; id++) {
        const struct kernel_origin *origin = origin_at(observer, id);
        if (origin->feeds_allocator || !totals[id].total_count)
            continue;
        struct site site = describe_site(observer, id, &totals[id], process);
        uint64_t unconfirmed =
            unconfirmed_bytes(observer, origin->cache, tally_for(live, origin->cache)->bytes);
        site.doubtful_bytes = MAX(site.doubtful_bytes, MIN(unconfirmed, site.live_bytes));
        site.estimated =
            site.doubtful_bytes || process->statistics.lost_events || cut->statistics.sites_merged;
        count_site(observer, &site, process);
        if (origin->module && site.live_count)
            count_module(&site, origin->module, process);
        apply_census(census, &site);
        g_array_append_val(process->sites, site);
    }
    census_free(census);
}

static bool has_names(const struct kernel_observer *observer)
{
    for (guint id = 0; id < observer->origins->len; id++) {
        const struct backtrace *backtrace = origin_at(observer, id)->backtrace;
        if (backtrace_kernel_depth(backtrace) && backtrace->frames[0]->function)
            return true;
    }
    return observer->origins->len == 0;
}

static void add_notes(const struct kernel_observer *observer, struct process_snapshot *process)
{
    process_snapshot_note(process, "%s",
                          observer->options.whole_machine && observer->has_slabinfo
                              ? "The slab caches are the kernel's own totals. The rest is only "
                                "what was allocated since the attach."
                          : observer->options.whole_machine
                              ? "This is only what was allocated since the attach."
                              : "This is what the kernel has allocated for the traced processes "
                                "since the attach. It is not part of their RSS.");
    if (!observer->options.sees_bulk_frees)
        process_snapshot_note(process, "This kernel does not let us see bulk frees, so a site "
                                       "counts as growing only as far as its cache has grown.");
    if (!observer->has_slabinfo)
        process_snapshot_note(process, "/proc/slabinfo cannot be read, so the sites are not "
                                       "checked against the kernel's own account.");
    if (!has_names(observer))
        process_snapshot_note(process,
                              "The kernel's symbols are hidden, so %s includes the pages of slabs; "
                              "they take CAP_SYSLOG, and kernel.kptr_restrict below 2.",
                              CATEGORY_KERNEL_PAGES);
    const struct site *first = (const void *)process->sites->data;
    if (process->sites->len && first->verdict == VERDICT_GROWING &&
        cache_is_reclaimable(first->allocator))
        process_snapshot_note(process,
                              "%s may be only a cache: when memory runs short, the kernel frees "
                              "those of its objects that are not in use.",
                              first->allocator);
}

static struct process_snapshot *describe_kernel(const struct kernel_observer *observer,
                                                const struct ledger_statistics *books,
                                                uint64_t now_ms)
{
    const struct kernel_state *state = observer->options.state;
    struct process_snapshot *process = process_snapshot_new();
    process->name = process_snapshot_string(process, "kernel");
    process->level = LEVEL_DETAIL;
    process->watched_seconds = (double)minus_or_zero(now_ms, observer->start_ms) / 1000;
    process->overhead_percent = overhead(observer, process->watched_seconds);
    process->statistics = (struct tracing_statistics){
        .events = kernel_books_events(observer->options.books),
        .lost_events = state->lost_allocations + state->nobody.lost_calls + books->refused,
        .unknown_frees = books->unknown_frees,
        .missed_frees = state->unseen_frees + books->missed_frees,
        .blocks = books->blocks,
        .block_slots = books->block_slots,
        .ledger_bytes = books->memory_bytes,
    };
    return process;
}

struct process_snapshot *kernel_observer_take(struct kernel_observer *observer,
                                              struct symbolizer *symbolizer, uint64_t now_ms)
{
    const struct kernel_observer_options *options = &observer->options;
    struct ledger_cut cut;
    ledger_cut(kernel_books_ledger(options->books), &cut);
    read_caches(observer);
    if (cut.sites->len > observer->origins->len)
        kernel_origins_update(observer->origins, &cut, options->books, symbolizer, observer->self,
                              options->observer.rules);

    struct process_snapshot *process = describe_kernel(observer, &cut.statistics, now_ms);
    if (options->whole_machine)
        add_kernels_account(observer, process);
    add_sites(observer, &cut, now_ms, process);
    ledger_cut_clear(&cut);
    categories_finish(process);
    for (guint i = 0; i < process->categories->len; i++)
        process->rss_bytes += g_array_index(process->categories, struct category, i).usage.resident;
    history_complete(observer->history, process);
    add_notes(observer, process);
    notes_add_merged_sites(&cut.statistics, process);
    return process;
}

struct kernel_observer *kernel_observer_new(const struct kernel_observer_options *options,
                                            uint64_t now_ms)
{
    struct kernel_observer *observer = g_new(struct kernel_observer, 1);
    *observer = (struct kernel_observer){
        .options = *options,
        .self = target_open(getpid(), NULL),
        .origins = kernel_origins_new(),
        .caches = caches_new(),
        .history = history_new(),
        .start_ms = now_ms,
    };
    observer->start_busy_seconds = busy_seconds(observer);
    /* The books are still empty, so there is nothing to name. */
    process_snapshot_unref(kernel_observer_take(observer, NULL, now_ms));
    return observer;
}

void kernel_observer_free(struct kernel_observer *observer)
{
    g_clear_pointer(&observer->self, target_unref);
    g_array_unref(observer->origins);
    g_hash_table_unref(observer->caches);
    history_free(observer->history);
    g_free(observer);
}
