/* One object on one line. Sites are many and share their frames, so each frame and string is
 * encoded once and a site is printed around them; a tree of 50,000 sites would take seconds. */
#include "report/json.h"

#include "analysis/diff.h"
#include "base/sampling.h"
#include "report/json_values.h"
#include "snapshot/naming.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SCHEMA 1
/* ASCII, so that no character of a target's choosing reaches a terminal. */
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12))

static json_t *strings(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (guint i = 0; i < texts->len; i++)
        json_array_append_new(array, string(texts->pdata[i]));
    return array;
}

static const char *remember(struct encoder *encoder, const void *key, json_t *value)
{
    char *text = json_dumps(value, DUMP_FLAGS);
    json_decref(value);
    g_hash_table_insert(encoder->encoded, (void *)key, text);
    return text;
}

const char *json_encode_string(struct encoder *encoder, const char *text)
{
    const char *known = g_hash_table_lookup(encoder->encoded, text);
    return known ? known : remember(encoder, text, string(text));
}

static const char *encode_frame(struct encoder *encoder, const struct frame *frame)
{
    const char *known = g_hash_table_lookup(encoder->encoded, frame);
    if (known)
        return known;
    json_t *object = json_object();
    set(object, "function", string(frame->function));
    set(object, "module", string(frame->module));
    set(object, "file", string(frame->file));
    set(object, "line", number_or_null(frame->line));
    set(object, "kind", json_string(frame_kind_name(frame->kind)));
    set(object, "address", json_sprintf("0x%" PRIx64, frame->address));
    set(object, "inlined", json_boolean(frame->inlined));
    return remember(encoder, frame, object);
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void write_blocks(FILE *out, const GArray *blocks)
{
    fputs(",\"blocks\":[", out);
    for (guint i = 0; i < blocks->len; i++) {
        const struct listed_block *block = &g_array_index(blocks, struct listed_block, i);
        fprintf(out,
                "%s{\"address\":\"0x%" PRIx64 "\",\"size\":%" PRIu64 ",\"age_ms\":%" PRIu64 "}",
                i ? "," : "", block->address, block->size, block->age_ms);
    }
    fputc(']', out);
}

static void end_with_stack(struct encoder *encoder, const struct backtrace *backtrace)
{
    FILE *out = encoder->out;
    fprintf(out, ",\"stack_complete\":%s,\"stack\":[", truth(backtrace->complete));
    for (uint32_t i = 0; i < backtrace->depth; i++) {
        if (i)
            fputc(',', out);
        fputs(encode_frame(encoder, backtrace->frames[i]), out);
    }
    fputs("]}", out);
}

static void write_site(struct encoder *encoder, const struct site *site)
{
    FILE *out = encoder->out;
    char rate[G_ASCII_DTOSTR_BUF_SIZE], tid[16] = "null";
    g_ascii_formatd(rate, sizeof rate, "%.10g", round(site->growth_bytes_per_second * 100) / 100);
    if (site->tid)
        g_snprintf(tid, sizeof tid, "%d", site->tid);

    fprintf(out,
            "{\"id\":%" PRIu32 ",\"kind\":\"%s\",\"category\":%s,\"allocator\":%s,\"thread\":%s,"
            "\"tid\":%s,\"estimated\":%s,\"pooled\":%s,\"verdict\":\"%s\","
            "\"growth_bytes_per_second\":%s",
            site->id, site_kind_name(site->kind), json_encode_string(encoder, site->category),
            json_encode_string(encoder, site->allocator),
            json_encode_string(encoder, site->thread_name), tid, truth(site->estimated),
            truth(site->pooled), verdict_name(site->verdict), rate);
    fprintf(out,
            ",\"peak_bytes\":%" PRIu64 ",\"live_bytes\":%" PRIu64 ",\"live_count\":%" PRIu64
            ",\"total_bytes\":%" PRIu64 ",\"total_count\":%" PRIu64 ",\"doubtful_bytes\":%" PRIu64
            ",\"pinned_bytes\":%" PRIu64,
            site->peak_bytes, site->live_bytes, site->live_count, site->total_bytes,
            site->total_count, site->doubtful_bytes, site->pinned_bytes);
    fprintf(out,
            ",\"reserved_bytes\":%" PRIu64 ",\"committed_bytes\":%" PRIu64
            ",\"resident_bytes\":%" PRIu64 ",\"swap_bytes\":%" PRIu64
            ",\"resident_change_bytes\":%" PRId64,
            site->usage.reserved, site->usage.committed, site->usage.resident, site->usage.swap,
            site->resident_change);
    fprintf(out, ",\"live_margin_bytes\":%" PRIu64 ",\"total_margin_bytes\":%" PRIu64,
            sampling_margin(site->live_bytes, site->live_variance),
            sampling_margin(site->total_bytes, site->total_variance));
    if (site->blocks)
        write_blocks(out, site->blocks);
    end_with_stack(encoder, site->backtrace);
}

static json_t *category_object(const struct category *category)
{
    json_t *object = json_object(), *details = json_array();
    set(object, "name", string(category->name));
    set(object, "reserved_bytes", number(category->usage.reserved));
    set(object, "committed_bytes", number(category->usage.committed));
    set(object, "resident_bytes", number(category->usage.resident));
    set(object, "swap_bytes", number(category->usage.swap));
    set(object, "malloc_bytes", number(category->malloc_bytes));
    set(object, "malloc_count", number(category->malloc_count));
    set(object, "malloc_margin_bytes",
        number(sampling_margin(category->malloc_bytes, category->malloc_variance)));
    set(object, "resident_change_bytes", json_integer(category->resident_change));
    set(object, "estimated", json_boolean(category->estimated));
    set(object, "resident_estimated",
        json_boolean(category->estimated || category->resident_estimated));
    for (guint i = 0; category->details && i < category->details->len; i++) {
        const struct category_detail *detail =
            &g_array_index(category->details, struct category_detail, i);
        json_array_append_new(details,
                              json_pack("{sososo}", "label", string(detail->label), "bytes",
                                        number(detail->bytes), "count", number(detail->count)));
    }
    set(object, "details", details);
    return object;
}

static json_t *heap_object(const struct heap_summary *heap)
{
    if (!heap->walked)
        return json_null();
    json_t *object = json_object(), *sizes = json_array();
    set(object, "arenas", number(heap->arenas));
    set(object, "free_bytes", number(heap->free_bytes));
    set(object, "free_resident_bytes", number(heap->free_resident));
    set(object, "trimmable_bytes", number(heap->trimmable));
    set(object, "untraced_bytes", number(heap->untraced_bytes));
    set(object, "untraced_count", number(heap->untraced_count));
    for (int i = 0; i < COMMON_SIZES && heap->common_sizes[i].count; i++)
        json_array_append_new(sizes, json_pack("{soso}", "size", number(heap->common_sizes[i].size),
                                               "count", number(heap->common_sizes[i].count)));
    set(object, "common_untraced_sizes", sizes);
    return object;
}

static json_t *statistics_object(const struct tracing_statistics *statistics)
{
    json_t *object = json_object();
    set(object, "events", number(statistics->events));
    set(object, "unknown_frees", number(statistics->unknown_frees));
    set(object, "missed_frees", number(statistics->missed_frees));
    set(object, "stacks_walked", number(statistics->stacks_walked));
    set(object, "stacks_missed", number(statistics->stacks_missed));
    set(object, "stacks_dropped", number(statistics->stacks_dropped));
    set(object, "unwind_rules", number(statistics->rules));
    set(object, "blocks", number(statistics->blocks));
    set(object, "block_slots", number(statistics->block_slots));
    set(object, "ledger_bytes", number(statistics->ledger_bytes));
    return object;
}

static json_t *process_object(const struct process_snapshot *process)
{
    json_t *object = json_object(), *categories = json_array();
    set(object, "pid", json_integer(process->pid));
    set(object, "name", string(process->name));
    set(object, "level", json_string(level_name(process->level)));
    set(object, "conclusion", string(process->conclusion));
    set(object, "inner_pid", json_integer(process->inner_pid));
    set(object, "container", string(process->container));
    set(object, "serial", number(process->serial));
    set(object, "runtime", string(process->runtime));
    set(object, "allocators", strings(process->allocators));
    set(object, "exited", json_boolean(process->exited));
    set(object, "oom_killed", json_boolean(process->oom_killed));
    set(object, "from_start", json_boolean(process->from_start));
    set(object, "watched_seconds", fraction(process->watched_seconds));
    set(object, "sample_bytes", number(process->sample_bytes));
    set(object, "rss_bytes", number(process->rss_bytes));
    set(object, "rss_change_bytes", json_integer(process->rss_change));
    set(object, "swap_bytes", number(process->swap_bytes));
    set(object, "memory_limit_bytes", number_or_null(process->memory_limit));
    set(object, "memory_charged_bytes", number_or_null(process->memory_charged));
    set(object, "threads", number(process->threads));
    set(object, "lost_events", number(process->statistics.lost_events));
    set(object, "overhead_percent", fraction(process->overhead_percent));
    set(object, "notes", strings(process->notes));
    set(object, "heap", heap_object(&process->heap));
    set(object, "statistics", statistics_object(&process->statistics));
    for (guint i = 0; i < process->categories->len; i++)
        json_array_append_new(
            categories, category_object(&g_array_index(process->categories, struct category, i)));
    set(object, "categories", categories);
    return object;
}

/* Writes the object, and leaves it open inside one more member, an array. */
static void open_object(FILE *out, json_t *object, const char *array)
{
    fputc('{', out);
    json_dumpf(object, out, DUMP_FLAGS | JSON_EMBED);
    json_decref(object);
    fprintf(out, ",\"%s\":[", array);
}

static void write_process(struct encoder *encoder, const struct process_snapshot *process)
{
    open_object(encoder->out, process_object(process), "sites");
    for (guint i = 0; process->level != LEVEL_SUMMARY && i < process->sites->len; i++) {
        if (i)
            fputc(',', encoder->out);
        write_site(encoder, &g_array_index(process->sites, struct site, i));
    }
    fputc(']', encoder->out);
}

static json_t *change(uint64_t before, uint64_t now)
{
    return json_integer((json_int_t)(now - before));
}

static json_t *usage_change(const struct usage *before, const struct usage *now)
{
    json_t *object = json_object();
    set(object, "reserved_bytes", change(before->reserved, now->reserved));
    set(object, "committed_bytes", change(before->committed, now->committed));
    set(object, "resident_bytes", change(before->resident, now->resident));
    set(object, "swap_bytes", change(before->swap, now->swap));
    return object;
}

static void write_site_change(struct encoder *encoder, const struct site_pair *pair)
{
    const struct site_figures *before = &pair->before, *now = &pair->now;
    json_t *object = usage_change(&before->usage, &now->usage);
    set(object, "live_bytes", change(before->live_bytes, now->live_bytes));
    set(object, "live_count", change(before->live_count, now->live_count));
    set(object, "total_bytes", change(before->total_bytes, now->total_bytes));
    set(object, "total_count", change(before->total_count, now->total_count));
    set(object, "kind", json_string(site_kind_name(pair->site->kind)));
    set(object, "category", string(pair->site->category));
    set(object, "thread", string(pair->site->thread_name));
    set(object, "estimated", json_boolean(pair->site->estimated));
    fputc('{', encoder->out);
    json_dumpf(object, encoder->out, DUMP_FLAGS | JSON_EMBED);
    json_decref(object);
    end_with_stack(encoder, pair->site->backtrace);
}

static void write_difference(struct encoder *encoder, const struct process_snapshot *now,
                             const struct report_options *options)
{
    const struct process_snapshot *before =
        diff_find_process(options->baseline, now, options->pair_by_name);
    json_t *object = json_object(), *categories = json_array();
    set(object, "baseline_pid", before ? json_integer(before->pid) : json_null());
    set(object, "baseline_seconds", before ? fraction(before->watched_seconds) : json_null());
    set(object, "rss_bytes", change(before ? before->rss_bytes : 0, now->rss_bytes));
    g_autoptr(GArray) category_pairs = diff_categories(before, now);
    for (guint i = 0; i < category_pairs->len; i++) {
        const struct category_pair *pair = &g_array_index(category_pairs, struct category_pair, i);
        json_t *category = usage_change(&pair->before.usage, &pair->now.usage);
        set(category, "name", string(pair->now.name));
        json_array_append_new(categories, category);
    }
    set(object, "categories", categories);
    fputs(",\"difference\":", encoder->out);
    open_object(encoder->out, object, "sites");
    g_autoptr(GArray) pairs = diff_sites(before, now);
    for (guint i = 0, written = 0; now->level != LEVEL_SUMMARY && i < pairs->len; i++) {
        const struct site_pair *pair = &g_array_index(pairs, struct site_pair, i);
        if (memcmp(&pair->before, &pair->now, sizeof pair->now) == 0)
            continue;
        if (written++)
            fputc(',', encoder->out);
        write_site_change(encoder, pair);
    }
    fputs("]}", encoder->out);
}

void json_write_with(FILE *out, const struct snapshot *snapshot,
                     const struct report_options *options, json_extension *extend)
{
    g_autoptr(GHashTable) encoded = g_hash_table_new_full(NULL, NULL, NULL, free);
    struct encoder encoder = {out, encoded};
    json_t *object = json_object();
    set(object, "schema", json_integer(SCHEMA));
    set(object, "elapsed_seconds", fraction(snapshot->elapsed_seconds));
    set(object, "unix_time_ms", json_integer(snapshot->unix_time_ms));
    set(object, "tracer_rss_bytes", number(snapshot->tracer_rss_bytes));
    if (snapshot->scope)
        set(object, "scope", json_scope_object(snapshot->scope));
    open_object(out, object, "processes");
    for (guint i = 0; i < snapshot->processes->len; i++) {
        if (i)
            fputc(',', out);
        write_process(&encoder, snapshot->processes->pdata[i]);
        if (options->baseline)
            write_difference(&encoder, snapshot->processes->pdata[i], options);
        if (extend)
            extend(&encoder, snapshot->processes->pdata[i]);
        fputc('}', out);
    }
    fputs("]}\n", out);
}

void json_write(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
    json_write_with(out, snapshot, options, NULL);
}
