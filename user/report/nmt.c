/* The layout of `jcmd PID VM.native_memory`. Parsers take every line that starts with "-" for a
 * category, and expect the categories to add up to Total. */
#include "report/nmt_parts.h"

#include "analysis/categories.h"
#include "base/sampling.h"
#include "base/text.h"
#include "base/units.h"
#include "report/remarks.h"

#include <inttypes.h>
#include <string.h>

#define UNDER_CATEGORY "                            "

static uint64_t in_units(const struct nmt_page *page, uint64_t bytes)
{
    return (bytes + page->scale / 2) / page->scale;
}

bool nmt_is_visible(const struct nmt_page *page, uint64_t bytes)
{
    return in_units(page, bytes) > 0;
}

static struct figure with_change(const char *prefix, uint64_t value, int64_t change,
                                 const char *unit)
{
    struct figure figure;
    if (change)
        g_snprintf(figure.text, sizeof figure.text, "%s%" PRIu64 "%s %+" PRId64 "%s", prefix, value,
                   unit, change, unit);
    else
        g_snprintf(figure.text, sizeof figure.text, "%s%" PRIu64 "%s", prefix, value, unit);
    return figure;
}

struct figure nmt_size(const struct nmt_page *page, uint64_t now, uint64_t before)
{
    int64_t change = now >= before ? (int64_t)in_units(page, now - before)
                                   : -(int64_t)in_units(page, before - now);
    return with_change("", in_units(page, now), page->is_diff ? change : 0,
                       page->scale == 1 ? "" : units_scale_name(page->scale));
}

struct figure nmt_count(const struct nmt_page *page, uint64_t now, uint64_t before)
{
    return with_change("#", now, page->is_diff ? (int64_t)(now - before) : 0, "");
}

static void write_usage(const struct nmt_page *page, struct usage now, struct usage before)
{
    fprintf(page->out, "reserved=%s, committed=%s",
            nmt_size(page, now.reserved, before.reserved).text,
            nmt_size(page, now.committed, before.committed).text);
}

static void write_residency(const struct nmt_page *page, struct usage now, struct usage before)
{
    fprintf(page->out, "resident=%s", nmt_size(page, now.resident, before.resident).text);
    if (now.swap || before.swap)
        fprintf(page->out, ", swap=%s", nmt_size(page, now.swap, before.swap).text);
}

static struct usage mapped_part(const struct category *category)
{
    return (struct usage){
        .reserved = minus_or_zero(category->usage.reserved, category->malloc_bytes),
        .committed = minus_or_zero(category->usage.committed, category->malloc_bytes),
    };
}

static void add_to(struct category *sum, const struct category *category)
{
    sum->usage.reserved += category->usage.reserved;
    sum->usage.committed += category->usage.committed;
    sum->usage.resident += category->usage.resident;
    sum->usage.swap += category->usage.swap;
    sum->malloc_bytes += category->malloc_bytes;
    sum->malloc_count += category->malloc_count;
}

static void write_total(const struct nmt_page *page, const GArray *pairs)
{
    struct category now = {0}, before = {0};
    for (guint i = 0; i < pairs->len; i++) {
        add_to(&now, &g_array_index(pairs, struct category_pair, i).now);
        add_to(&before, &g_array_index(pairs, struct category_pair, i).before);
    }
    fputs("Total: ", page->out);
    write_usage(page, now.usage, before.usage);
    if (page->dialect->splits_total) {
        fprintf(page->out, "\n       malloc: %s %s\n       mmap:   ",
                nmt_size(page, now.malloc_bytes, before.malloc_bytes).text,
                nmt_count(page, now.malloc_count, before.malloc_count).text);
        write_usage(page, mapped_part(&now), mapped_part(&before));
    }
    fputs("\n       rss:    ", page->out);
    write_residency(page, now.usage, before.usage);
    fputs(page->dialect->splits_total ? "\n\n" : "\n", page->out);
}

static struct category_detail find_detail(const GArray *details, const char *label)
{
    for (guint i = 0; details && i < details->len; i++)
        if (strcmp(g_array_index(details, struct category_detail, i).label, label) == 0)
            return g_array_index(details, struct category_detail, i);
    return (struct category_detail){0};
}

static void write_kinds_of_class(const struct nmt_page *page, const struct category_pair *pair)
{
    uint64_t now = find_detail(pair->now.details, DETAIL_ARRAY_CLASSES).count;
    uint64_t before = find_detail(pair->before.details, DETAIL_ARRAY_CLASSES).count;
    fprintf(page->out, UNDER_CATEGORY "(  instance classes %s, array classes %s)\n",
            nmt_count(page, find_detail(pair->now.details, DETAIL_CLASSES).count - now,
                      find_detail(pair->before.details, DETAIL_CLASSES).count - before)
                .text,
            nmt_count(page, now, before).text);
}

/* jcmd has its counts at the head of a category, and its other sizes at the foot. */
static void write_details(const struct nmt_page *page, const struct category_pair *pair, bool sized)
{
    for (guint i = 0; pair->now.details && i < pair->now.details->len; i++) {
        struct category_detail now = g_array_index(pair->now.details, struct category_detail, i);
        struct category_detail before = find_detail(pair->before.details, now.label);
        if (sized != (now.bytes || before.bytes))
            continue;
        if (strcmp(now.label, DETAIL_ARRAY_CLASSES) == 0) {
            write_kinds_of_class(page, pair);
            continue;
        }
        g_autofree char *label = text_printable(now.label);
        fprintf(page->out, UNDER_CATEGORY "(%s", label);
        if (sized)
            fprintf(page->out, "=%s", nmt_size(page, now.bytes, before.bytes).text);
        if (now.count || before.count)
            fprintf(page->out, " %s", nmt_count(page, now.count, before.count).text);
        fputs(")\n", page->out);
    }
}

static uint64_t malloc_outside_arenas(const struct category *category)
{
    return minus_or_zero(category->malloc_bytes,
                         find_detail(category->details, DETAIL_ARENA).bytes);
}

static void write_malloc(const struct nmt_page *page, const struct category_pair *pair,
                         const char *name)
{
    uint64_t now = malloc_outside_arenas(&pair->now), before = malloc_outside_arenas(&pair->before);
    if (!now && !before)
        return;
    fprintf(page->out, UNDER_CATEGORY "(malloc=%s ", nmt_size(page, now, before).text);
    if (page->dialect->tags_every_malloc)
        fprintf(page->out, "%s=%s ", page->dialect->tag_word, name);
    fprintf(page->out, "%s)\n",
            nmt_count(page, pair->now.malloc_count, pair->before.malloc_count).text);
}

static void write_mapped(const struct nmt_page *page, const struct category_pair *pair,
                         const char *label)
{
    struct usage now = mapped_part(&pair->now), before = mapped_part(&pair->before);
    if (!now.reserved && !before.reserved)
        return;
    fprintf(page->out, UNDER_CATEGORY "(%s: ", label);
    write_usage(page, now, before);
    fputs(")\n", page->out);
}

static void write_category(const struct nmt_page *page, const struct category_pair *pair)
{
    const struct category *now = &pair->now, *before = &pair->before;
    FILE *out = page->out;
    /* A parser finds the end of the name at the first parenthesis. */
    g_autofree char *name = text_printable(now->name);
    g_strdelimit(g_strdelimit(name, "(", '['), ")", ']');
    fprintf(out, "- %25s (", name);
    write_usage(page, now->usage, before->usage);
    fputs(")\n", out);

    bool is_stacks = strcmp(name, CATEGORY_THREAD) == 0;
    write_details(page, pair, false);
    if (is_stacks)
        write_mapped(page, pair, "stack");
    write_malloc(page, pair, name);
    if (!is_stacks)
        write_mapped(page, pair, "mmap");
    write_details(page, pair, true);
    uint64_t margin = sampling_margin(now->malloc_bytes, now->malloc_variance);
    if (margin)
        fprintf(out, UNDER_CATEGORY "(margin=%s)\n", nmt_size(page, margin, margin).text);
    fputs(UNDER_CATEGORY "(", out);
    write_residency(page, now->usage, before->usage);
    fputs(now->resident_estimated && !now->estimated ? ", estimated)\n" : ")\n", out);
    fprintf(out, "%s%s\n", now->estimated ? UNDER_CATEGORY "(all figures estimated)\n" : "",
            page->dialect->gap);
}

static bool category_is_visible(const struct nmt_page *page, const struct category *category)
{
    return nmt_is_visible(page, MAX(category->usage.reserved, category->usage.resident));
}

static void write_remarks(FILE *out, const struct snapshot *snapshot,
                          const struct process_snapshot *process)
{
    g_autofree char *identity = remark_on_identity(process);
    g_autofree char *quality = remark_on_quality(process);
    const char *end = remark_on_end(snapshot, process);
    fprintf(out, "Traced %s for %s at level %s%s%s.\n%s\n", identity,
            units_time(process->watched_seconds).text, level_name(process->level), end ? "; " : "",
            end ? end : "", quality);
    for (guint i = 0; i < process->notes->len; i++) {
        g_autofree char *note = text_printable(process->notes->pdata[i]);
        fprintf(out, "Note: %s\n", note);
    }
    if (process->conclusion) {
        g_autofree char *conclusion = text_printable(process->conclusion);
        fprintf(out, "Conclusion: %s\n", conclusion);
    }
    fputc('\n', out);
}

static void write_process(const struct nmt_page *page, const struct snapshot *snapshot,
                          const struct process_snapshot *process,
                          const struct report_options *options)
{
    const struct process_snapshot *before =
        page->is_diff ? diff_find_process(options->baseline, process, options->pair_by_name) : NULL;
    fprintf(page->out, "%d:\n\nNative Memory Tracking:\n\n", process->pid);
    if (page->scale > 1 && page->dialect->splits_total)
        fprintf(page->out, "(Omitting categories weighting less than 1%s)\n\n",
                units_scale_name(page->scale));
    if (page->is_diff && !before)
        fputs("(Not in the baseline, so every figure counts as new)\n\n", page->out);

    g_autoptr(GArray) pairs = diff_categories(before, process);
    nmt_order_categories(process, pairs);
    write_total(page, pairs);
    for (guint i = 0; i < pairs->len; i++) {
        const struct category_pair *pair = &g_array_index(pairs, struct category_pair, i);
        if (category_is_visible(page, &pair->now) || category_is_visible(page, &pair->before))
            write_category(page, pair);
    }
    if (!options->summary_only && process->level != LEVEL_SUMMARY) {
        if (!page->is_diff)
            nmt_write_map(page, process);
        nmt_write_sites(page, before, process, options);
    }
    write_remarks(page->out, snapshot, process);
}

void nmt_write(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        struct nmt_page page = {out, options->scale ? options->scale : KB,
                                options->baseline != NULL, nmt_dialect_of(process)};
        write_process(&page, snapshot, process, options);
    }
}
