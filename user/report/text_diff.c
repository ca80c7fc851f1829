/* The text report's tables when there is a baseline: what changed, the greatest change first. */
#include "report/text_parts.h"

#include "analysis/diff.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/naming.h"

#include <math.h>
#include <string.h>

#define NAME_WIDTH 28
#define FRAMES 6

static int64_t change(uint64_t before, uint64_t now)
{
    return (int64_t)(now - before);
}

static void write_row(FILE *out, const struct category_pair *pair, uint64_t scale)
{
    const struct usage *before = &pair->before.usage, *now = &pair->now.usage;
    const int64_t changes[] = {change(before->resident, now->resident),
                               change(before->committed, now->committed),
                               change(before->reserved, now->reserved)};
    text_write_cell(out, pair->now.name, NAME_WIDTH);
    fprintf(out, " %12s", units_size(now->resident, scale).text);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        fprintf(out, " %13s", changes[i] ? units_change(changes[i], scale).text : "0");
}

static void add_usage(struct usage *total, const struct usage *usage)
{
    total->resident += usage->resident;
    total->committed += usage->committed;
    total->reserved += usage->reserved;
}

static int by_category_change(const void *left, const void *right)
{
    const struct category_pair *a = left, *b = right;
    int64_t x = change(a->before.usage.resident, a->now.usage.resident);
    int64_t y = change(b->before.usage.resident, b->now.usage.resident);
    return (x < y) - (x > y);
}

static bool write_categories(FILE *out, const struct process_snapshot *before,
                             const struct process_snapshot *now, uint64_t scale)
{
    g_autoptr(GArray) pairs = diff_categories(before, now);
    g_array_sort(pairs, by_category_change);
    struct category_pair total = {.now.name = "Total"};
    bool marked = false;
    fprintf(out, "%-*s %12s %13s %13s %13s\n", NAME_WIDTH, "Category", "Resident", "Change",
            "in committed", "in reserved");
    for (guint i = 0; i < pairs->len; i++) {
        const struct category_pair *pair = &g_array_index(pairs, struct category_pair, i);
        add_usage(&total.before.usage, &pair->before.usage);
        add_usage(&total.now.usage, &pair->now.usage);
        if (memcmp(&pair->before.usage, &pair->now.usage, sizeof(struct usage)) == 0)
            continue;
        bool estimated = pair->now.estimated || pair->now.resident_estimated ||
                         pair->before.estimated || pair->before.resident_estimated;
        write_row(out, pair, scale);
        fputs(estimated ? " " ESTIMATE_MARK "\n" : "\n", out);
        marked |= estimated;
    }
    write_row(out, &total, scale);
    fputs("\n\n", out);
    return marked;
}

struct site_change {
    const struct site *site;
    int64_t bytes, count, resident;
    uint64_t bytes_now;
};

static struct site_change change_of(const struct site_pair *pair, bool ignore_free)
{
    const struct site_figures *before = &pair->before, *now = &pair->now;
    int64_t resident = change(before->usage.resident, now->usage.resident);
    if (ignore_free)
        return (struct site_change){pair->site, change(before->total_bytes, now->total_bytes),
                                    change(before->total_count, now->total_count), 0,
                                    now->total_bytes};
    return (struct site_change){pair->site, change(before->live_bytes, now->live_bytes),
                                change(before->live_count, now->live_count), resident,
                                now->live_bytes};
}

static int by_size_of_change(const void *left, const void *right)
{
    const struct site_change *a = left, *b = right;
    double x = fmax(fabs((double)a->bytes), fabs((double)a->resident));
    double y = fmax(fabs((double)b->bytes), fabs((double)b->resident));
    return (x < y) - (x > y);
}

static void write_site(FILE *out, guint rank, const struct site_change *changed,
                       const struct report_options *options)
{
    const struct site *site = changed->site;
    uint64_t count = changed->count < 0 ? -(uint64_t)changed->count : (uint64_t)changed->count;
    fprintf(out, "%u. %s%s %s, to %s; %c%s", rank, site->estimated ? ESTIMATE_MARK : "",
            units_change(changed->bytes, options->scale).text,
            options->ignore_free ? "allocated" : "live",
            units_size(changed->bytes_now, options->scale).text, changed->count < 0 ? '-' : '+',
            units_count_of(count, site_noun(site)).text);
    if (changed->resident)
        fprintf(out, "; %s resident", units_change(changed->resident, options->scale).text);
    g_autofree char *place = g_strconcat(site->category, site->thread_name ? ", thread " : NULL,
                                         site->thread_name, NULL);
    g_autofree char *shown = text_printable(place);
    fprintf(out, "  [%s]\n", shown);
    text_write_stack(out, site, options->top_given, FRAMES);
}

static bool write_sites(FILE *out, const struct process_snapshot *before,
                        const struct process_snapshot *now, const struct report_options *options)
{
    g_autoptr(GArray) pairs = diff_sites(before, now);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct site_change));
    for (guint i = 0; i < pairs->len; i++) {
        struct site_change changed =
            change_of(&g_array_index(pairs, struct site_pair, i), options->ignore_free);
        if (changed.bytes || changed.count || changed.resident)
            g_array_append_val(changes, changed);
    }
    g_array_sort(changes, by_size_of_change);

    bool marked = false;
    for (guint i = 0; i < MIN(changes->len, options->top); i++) {
        write_site(out, i + 1, &g_array_index(changes, struct site_change, i), options);
        marked |= g_array_index(changes, struct site_change, i).site->estimated;
    }
    if (changes->len > options->top)
        fprintf(out, "(%s changed; -T N shows N sites, with whole stacks)\n",
                units_count_of(changes->len - options->top, "more site").text);
    fputs(changes->len ? "\n" : "No site changed.\n\n", out);
    return marked;
}

bool text_write_difference(FILE *out, const struct process_snapshot *process,
                           const struct report_options *options)
{
    const struct process_snapshot *before =
        diff_find_process(options->baseline, process, options->pair_by_name);
    if (before)
        fprintf(out, "Changes from pid %d when it had been watched %s:\n\n", before->pid,
                units_time(before->watched_seconds).text);
    else
        fputs("It is not in the baseline, so every figure counts as new.\n\n", out);
    bool marked = write_categories(out, before, process, options->scale);
    if (!options->summary_only && process->level != LEVEL_SUMMARY)
        marked |= write_sites(out, before, process, options);
    return marked;
}
