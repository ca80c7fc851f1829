#include "serve/metrics.h"

#include "analysis/rank.h"
#include "base/text.h"
#include "snapshot/naming.h"
#include "snapshot/scope_snapshot.h"
#include "target/container.h"

#include <time.h>

#define OTHER_CATEGORIES "(other)"

enum family {
    INFO,
    RESIDENT,
    SWAP,
    GROWTH,
    CGROUP_LIMIT,
    CGROUP_CHARGED,
    OVERHEAD,
    SAMPLE,
    EVENTS,
    LOST_EVENTS,
    CATEGORY_RESIDENT,
    CATEGORY_COMMITTED,
    CATEGORY_ESTIMATED,
    SITE_GROWTH,
    PROCESSES,
    OMITTED,
    OOM_KILLS,
    READING_TIME,
    TRACER_RESIDENT,
    TRACER_CPU,
    FAMILIES,
};

/* A name that ends in _total is a counter's. */
static const struct {
    const char *name, *help;
} families[FAMILIES] = {
    [INFO] = {"process_info", "The level at which the process is traced, and its runtime."},
    [RESIDENT] = {"resident_bytes", "The process's RSS."},
    [SWAP] = {"swap_bytes", "The process's memory in swap."},
    [GROWTH] = {"growth_bytes_per_second",
                "Sustained growth: of its sites if traced, else of RSS."},
    [CGROUP_LIMIT] = {"cgroup_limit_bytes", "The memory limit of the process's cgroup."},
    [CGROUP_CHARGED] = {"cgroup_charged_bytes", "What counts against it, without cached files."},
    [OVERHEAD] = {"overhead_ratio", "By how much tracing slows the process, as estimated."},
    [SAMPLE] = {"sample_interval_bytes", "Mean bytes between samples; 0 if every call is traced."},
    [EVENTS] = {"events_total", "Events from the process."},
    [LOST_EVENTS] = {"lost_events_total", "Events from the process that were lost."},
    [CATEGORY_RESIDENT] = {"category_resident_bytes", "The category's part of the RSS."},
    [CATEGORY_COMMITTED] = {"category_committed_bytes", "The category's committed memory."},
    [CATEGORY_ESTIMATED] = {"category_estimated", "1 if the category's figures are estimates."},
    [SITE_GROWTH] = {"site_growth_bytes_per_second", "The growth of one of the fastest sites."},
    [PROCESSES] = {"processes", "Running processes that are traced or watched."},
    [OMITTED] = {"omitted_processes", "Those of them that are past the limit, and have no series."},
    [OOM_KILLS] = {"oom_kills_total", "Traced processes that were killed for lack of memory."},
    [READING_TIME] = {"reading_timestamp_seconds", "When these figures were read."},
    [TRACER_RESIDENT] = {"tracer_resident_bytes", "The tracer's own RSS."},
    [TRACER_CPU] = {"tracer_cpu_seconds_total", "The tracer's own CPU time."},
};

/* The format wants each family's samples together. */
struct exposition {
    GString *samples[FAMILIES];
};

/* The figures under one label. Names that differ only past the limit of length share one, since
 * Prometheus refuses a series that comes twice. */
struct share {
    char *label;
    double resident, committed, growth;
    bool estimated;
};

static void add_sample(struct exposition *exposition, enum family family, const char *labels,
                       double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(exposition->samples[family], "nmt_bpf_%s%s%s%s %s\n",
                           families[family].name, *labels ? "{" : "", labels, *labels ? "}" : "",
                           g_ascii_formatd(number, sizeof number, "%.15g", value));
}

static char *label(const char *key, const char *value)
{
    g_autofree char *printable = text_printable(value ? value : "");
    g_autofree char *cut = g_utf8_substring(
        printable, 0, MIN(g_utf8_strlen(printable, -1), METRICS_MAX_LABEL_CHARACTERS));
    GString *text = g_string_new(cut);
    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "\"", "\\\"", 0);
    g_string_prepend(g_string_prepend(text, "=\""), key);
    return g_string_free(g_string_append_c(text, '"'), FALSE);
}

static void share_clear(void *share)
{
    g_free(((struct share *)share)->label);
}

static GArray *shares_new(void)
{
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(struct share));
    g_array_set_clear_func(shares, share_clear);
    return shares;
}

static struct share *share_of(GArray *shares, const char *key, const char *value)
{
    g_autofree char *wanted = label(key, value);
    for (guint i = 0; i < shares->len; i++)
        if (g_str_equal(g_array_index(shares, struct share, i).label, wanted))
            return &g_array_index(shares, struct share, i);
    struct share share = {.label = g_steal_pointer(&wanted)};
    g_array_append_val(shares, share);
    return &g_array_index(shares, struct share, shares->len - 1);
}

static int most_resident_first(const void *left, const void *right)
{
    uint64_t a = ((const struct category *)left)->usage.resident;
    uint64_t b = ((const struct category *)right)->usage.resident;
    return (a < b) - (a > b);
}

static void add_categories(struct exposition *exposition, const struct process_snapshot *process,
                           const char *identity)
{
    g_autoptr(GArray) categories = g_array_copy(process->categories);
    g_autoptr(GArray) shares = shares_new();
    g_array_sort(categories, most_resident_first);
    for (guint i = 0; i < categories->len; i++) {
        const struct category *category = &g_array_index(categories, struct category, i);
        bool fits = categories->len <= METRICS_MAX_CATEGORIES || i < METRICS_MAX_CATEGORIES - 1;
        struct share *share =
            share_of(shares, "category", fits ? category->name : OTHER_CATEGORIES);
        share->resident += (double)category->usage.resident;
        share->committed += (double)category->usage.committed;
        share->estimated |= category->estimated || category->resident_estimated;
    }
    for (guint i = 0; i < shares->len; i++) {
        const struct share *share = &g_array_index(shares, struct share, i);
        g_autofree char *labels = g_strjoin(",", identity, share->label, NULL);
        add_sample(exposition, CATEGORY_RESIDENT, labels, share->resident);
        add_sample(exposition, CATEGORY_COMMITTED, labels, share->committed);
        add_sample(exposition, CATEGORY_ESTIMATED, labels, share->estimated);
    }
}

static double growth_of(const struct process_snapshot *process)
{
    double growth = 0;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        growth += site->pooled ? 0 : site_resident_rate(site);
    }
    return growth;
}

static void add_sites(struct exposition *exposition, const struct process_snapshot *process,
                      const char *identity)
{
    g_autoptr(GPtrArray) sites = rank_shown_sites(process, false);
    g_autoptr(GArray) shares = shares_new();
    for (guint i = 0; i < sites->len && site_resident_rate(sites->pdata[i]) > 0; i++) {
        g_autofree char *name = site_describe(sites->pdata[i]);
        share_of(shares, "site", name)->growth += site_resident_rate(sites->pdata[i]);
        g_array_set_size(shares, MIN(shares->len, METRICS_MAX_SITES));
    }
    for (guint i = 0; i < shares->len; i++) {
        const struct share *share = &g_array_index(shares, struct share, i);
        g_autofree char *labels = g_strjoin(",", identity, share->label, NULL);
        add_sample(exposition, SITE_GROWTH, labels, share->growth);
    }
}

/* A process that runs. Of one that is only watched, no more is known than this. */
struct row {
    pid_t pid;
    const char *name, *container;
    uint64_t rss_bytes;
    double growth;
    const struct process_snapshot *traced; /* or NULL */
};

static void add_traced(struct exposition *exposition, const struct process_snapshot *process,
                       const char *identity)
{
    g_autofree char *level = label("level", level_name(process->level));
    g_autofree char *runtime = label("runtime", process->runtime);
    g_autofree char *facts = g_strjoin(",", identity, level, runtime, NULL);
    add_sample(exposition, INFO, facts, 1);
    add_sample(exposition, SWAP, identity, (double)process->swap_bytes);
    if (process->memory_limit) {
        add_sample(exposition, CGROUP_LIMIT, identity, (double)process->memory_limit);
        add_sample(exposition, CGROUP_CHARGED, identity, (double)process->memory_charged);
    }
    add_sample(exposition, OVERHEAD, identity, process->overhead_percent / 100);
    add_sample(exposition, SAMPLE, identity, (double)process->sample_bytes);
    add_sample(exposition, EVENTS, identity, (double)process->statistics.events);
    add_sample(exposition, LOST_EVENTS, identity, (double)process->statistics.lost_events);
    add_categories(exposition, process, identity);
    add_sites(exposition, process, identity);
}

static void add_row(struct exposition *exposition, const struct row *row)
{
    g_autofree char *name = label("process", row->name);
    g_autoptr(GString) identity = g_string_new(NULL);
    g_string_printf(identity, "pid=\"%d\",%s", row->pid, name);
    if (row->container)
        g_string_append_printf(identity, ",container_id=\"%.*s\"", CONTAINER_SHORT_ID_LENGTH,
                               row->container);
    add_sample(exposition, RESIDENT, identity->str, (double)row->rss_bytes);
    add_sample(exposition, GROWTH, identity->str, row->growth);
    if (row->traced)
        add_traced(exposition, row->traced, identity->str);
}

static int fastest_then_traced_then_largest(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->growth != b->growth)
        return a->growth < b->growth ? 1 : -1;
    if (!a->traced != !b->traced)
        return a->traced ? -1 : 1;
    return (a->rss_bytes < b->rss_bytes) - (a->rss_bytes > b->rss_bytes);
}

static GArray *rows_of(const struct snapshot *snapshot)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    g_autoptr(GHashTable) traced = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        if (process->exited || !g_hash_table_add(traced, GINT_TO_POINTER(process->pid)))
            continue;
        struct row row = {process->pid,       process->name,      process->container,
                          process->rss_bytes, growth_of(process), process};
        g_array_append_val(rows, row);
    }
    for (guint i = 0; snapshot->scope && i < snapshot->scope->watched->len; i++) {
        const struct watched_process *process =
            &g_array_index(snapshot->scope->watched, struct watched_process, i);
        double growth = process->verdict == VERDICT_GROWING ? process->growth_bytes_per_second : 0;
        struct row row = {process->pid,       process->name, process->container,
                          process->rss_bytes, growth,        NULL};
        if (!g_hash_table_contains(traced, GINT_TO_POINTER(process->pid)))
            g_array_append_val(rows, row);
    }
    return rows;
}

static void add_processes(struct exposition *exposition, const struct snapshot *snapshot)
{
    g_autoptr(GArray) rows = rows_of(snapshot);
    g_array_sort(rows, fastest_then_traced_then_largest);
    guint shown = MIN(rows->len, METRICS_MAX_PROCESSES);
    for (guint i = 0; i < shown; i++)
        add_row(exposition, &g_array_index(rows, struct row, i));
    add_sample(exposition, PROCESSES, "", rows->len);
    add_sample(exposition, OMITTED, "", rows->len - shown);
}

void metrics_write(FILE *out, const struct snapshot *snapshot, uint64_t oom_kills)
{
    struct exposition exposition;
    for (size_t i = 0; i < FAMILIES; i++)
        exposition.samples[i] = g_string_new(NULL);
    add_processes(&exposition, snapshot);
    add_sample(&exposition, OOM_KILLS, "", (double)oom_kills);
    add_sample(&exposition, READING_TIME, "", (double)snapshot->unix_time_ms / 1000);
    add_sample(&exposition, TRACER_RESIDENT, "", (double)snapshot->tracer_rss_bytes);
    add_sample(&exposition, TRACER_CPU, "", (double)clock() / CLOCKS_PER_SEC);

    for (size_t i = 0; i < FAMILIES; i++) {
        const char *name = families[i].name;
        if (exposition.samples[i]->len)
            fprintf(out, "# HELP nmt_bpf_%s %s\n# TYPE nmt_bpf_%s %s\n%s", name, families[i].help,
                    name, g_str_has_suffix(name, "_total") ? "counter" : "gauge",
                    exposition.samples[i]->str);
        g_string_free(exposition.samples[i], TRUE);
    }
}
