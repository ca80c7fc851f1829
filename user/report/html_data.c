#include "report/html_data.h"

#include "base/sampling.h"
#include "base/text.h"
#include "base/units.h"
#include "report/profile.h"
#include "report/remarks.h"
#include "report/timeline.h"
#include "snapshot/naming.h"
#include "snapshot/scope_snapshot.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Strings and frames are written once, last; all else refers to them by position. */
struct packer {
    FILE *out;
    const struct report_options *options;
    GHashTable *string_indexes, *frame_indexes, *label_indexes;
    GPtrArray *strings;
    GString *frames;
    unsigned frame_count;
};

static const char *comma(guint index)
{
    return index ? "," : "";
}

/* Whole thousandths, since printf's decimal point follows the locale. */
static long long thousandths(double value)
{
    return isfinite(value) ? llround(value * 1000) : 0;
}

static unsigned string(struct packer *packer, const char *text)
{
    void *index;
    text = text ? text : "";
    if (!g_hash_table_lookup_extended(packer->string_indexes, text, NULL, &index)) {
        index = GUINT_TO_POINTER(packer->strings->len);
        g_hash_table_insert(packer->string_indexes, g_strdup(text), index);
        g_ptr_array_add(packer->strings, text_printable(text));
    }
    return GPOINTER_TO_UINT(index);
}

static unsigned frame_index(struct packer *packer, GHashTable *indexes, const void *key,
                            const struct frame *frame, const char *kind)
{
    void *index;
    if (!g_hash_table_lookup_extended(indexes, key, NULL, &index)) {
        g_autofree char *name = profile_frame_name(frame);
        g_string_append_printf(packer->frames, "%s[%u,\"%s\",%u,%u,%" PRIu32 ",%d,%d]",
                               comma(packer->frame_count), string(packer, name), kind,
                               string(packer, frame->module), string(packer, frame->file),
                               frame->line, frame->inlined, frame_is_plumbing(frame));
        index = GUINT_TO_POINTER(packer->frame_count++);
        g_hash_table_insert(indexes, (void *)key, index);
    }
    return GPOINTER_TO_UINT(index);
}

static void write_stack(struct packer *packer, const struct process_snapshot *process,
                        const struct site *site)
{
    g_autoptr(GPtrArray) roots = profile_roots(process, site, false, packer->options);
    guint written = 0;
    for (guint i = 0; i < roots->len; i++) {
        struct frame label = {.function = roots->pdata[i]};
        void *key = GUINT_TO_POINTER(string(packer, label.function));
        fprintf(packer->out, "%s%u", comma(written++),
                frame_index(packer, packer->label_indexes, key, &label, "label"));
    }
    for (uint32_t i = profile_depth(process, site); i-- > 0;) {
        const struct frame *frame = site->backtrace->frames[i];
        fprintf(
            packer->out, "%s%u", comma(written++),
            frame_index(packer, packer->frame_indexes, frame, frame, frame_kind_name(frame->kind)));
    }
}

static void write_sites(struct packer *packer, const struct process_snapshot *process)
{
    fputs("],\"sites\":[", packer->out);
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        fprintf(packer->out,
                "%s[%u,%u,%u,%llde-3,%d,%" PRId64 ",[%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
                ",%" PRIu64 "],[",
                comma(i), string(packer, site_kind_name(site->kind)),
                string(packer, site->category), string(packer, verdict_name(site->verdict)),
                thousandths(site->growth_bytes_per_second), site->estimated, site->resident_change,
                site->live_bytes, site->usage.resident, site->live_count, site->total_bytes,
                site->total_count);
        write_stack(packer, process, site);
        fprintf(packer->out, "],%u]",
                string(packer, sampling_margin_text(site->live_bytes, site->live_variance).text));
    }
}

static void write_categories(struct packer *packer, const GArray *categories)
{
    fputs("],\"categories\":[", packer->out);
    for (guint i = 0; i < categories->len; i++) {
        const struct category *category = &g_array_index(categories, struct category, i);
        fprintf(packer->out, "%s[%u,%" PRIu64 ",%" PRId64 ",%" PRIu64 ",%" PRIu64 ",%d,%d]",
                comma(i), string(packer, category->name), category->usage.resident,
                category->resident_change, category->usage.committed, category->usage.reserved,
                category->estimated, category->resident_estimated);
    }
}

static void write_map(struct packer *packer, const GArray *map)
{
    fputs("],\"map\":[", packer->out);
    for (guint i = 0; i < map->len; i++) {
        const struct map_entry *entry = &g_array_index(map, struct map_entry, i);
        fprintf(packer->out,
                "%s[\"%" PRIx64 "\",%" PRIu64 ",\"%c%c%c%c\",%" PRIu64 ",%" PRIu64 ",%u,%u,%u]",
                comma(i), packer->options->hide_addresses ? 0 : entry->start,
                entry->end - entry->start, entry->protection & PROT_READ ? 'r' : '-',
                entry->protection & PROT_WRITE ? 'w' : '-',
                entry->protection & PROT_EXEC ? 'x' : '-', entry->shared ? 's' : 'p',
                entry->resident, entry->swap, string(packer, entry->category),
                string(packer, entry->owner), string(packer, entry->path));
    }
}

static void write_remarks(struct packer *packer, const struct snapshot *snapshot,
                          const struct process_snapshot *process)
{
    g_autofree char *level = g_strconcat("level ", level_name(process->level), NULL);
    g_autofree char *watched =
        g_strconcat("watched ", units_time(process->watched_seconds).text, NULL);
    fprintf(packer->out, "\"facts\":[%u", string(packer, process->runtime));
    for (guint i = 0; i < process->allocators->len; i++)
        fprintf(packer->out, ",%u", string(packer, process->allocators->pdata[i]));
    fprintf(packer->out, ",%u,%u,%u],\"notes\":[", string(packer, level), string(packer, watched),
            string(packer, remark_on_end(snapshot, process)));
    for (guint i = 0; i < process->notes->len; i++)
        fprintf(packer->out, "%s%u", comma(i), string(packer, process->notes->pdata[i]));
}

static void write_snapshot(struct packer *packer, const struct snapshot *snapshot)
{
    fprintf(packer->out, "{\"unixTimeMs\":%" PRId64 ",\"processes\":[", snapshot->unix_time_ms);
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        fprintf(packer->out,
                "%s{\"pid\":%d,\"serial\":%" PRIu64
                ",\"name\":%u,\"conclusion\":%u,\"rss\":%" PRIu64 ",\"change\":%" PRId64
                ",\"swap\":%" PRIu64 ",\"lostEvents\":%" PRIu64 ",\"overhead\":%llde-3,",
                comma(i), process->pid, process->serial, string(packer, process->name),
                string(packer, process->conclusion), process->rss_bytes, process->rss_change,
                process->swap_bytes, process->statistics.lost_events,
                thousandths(process->overhead_percent));
        write_remarks(packer, snapshot, process);
        write_categories(packer, process->categories);
        write_sites(packer, process);
        write_map(packer, process->map);
        fputs("]}", packer->out);
    }
    fputs("]}", packer->out);
}

static void write_timeline(struct packer *packer, const struct timeline *timeline)
{
    for (guint i = 0; timeline && i < timeline->points->len; i++) {
        const struct timeline_point *point =
            &g_array_index(timeline->points, struct timeline_point, i);
        fprintf(packer->out, "%s[%llde-3,[", comma(i), thousandths(point->elapsed_seconds));
        for (guint j = 0; j < point->values->len; j++) {
            const struct timeline_value *value =
                &g_array_index(point->values, struct timeline_value, j);
            fprintf(packer->out, "%s[%" PRIu64 ",%u,%" PRIu64 "]", comma(j), value->serial,
                    string(packer, value->category), value->resident);
        }
        fputs("]]", packer->out);
    }
}

static void write_size_or_null(FILE *out, bool known, uint64_t bytes)
{
    if (known)
        fprintf(out, ",%" PRIu64, bytes);
    else
        fputs(",null", out);
}

static void write_watch(struct packer *packer, const struct scope_snapshot *scope)
{
    FILE *out = packer->out;
    fprintf(out, ",\"watch\":{\"title\":%u,\"watched\":[", string(packer, scope->title));
    for (guint i = 0; i < scope->watched->len; i++) {
        const struct watched_process *row =
            &g_array_index(scope->watched, struct watched_process, i);
        g_autofree char *label = cgroup_label(row->container, row->cgroup);
        fprintf(out, "%s[%d,%u,%u,%" PRIu64 ",%" PRId64 ",%u,%llde-3,%u]", comma(i), row->pid,
                string(packer, row->name), string(packer, label), row->rss_bytes, row->rss_change,
                string(packer, verdict_name(row->verdict)),
                thousandths(row->growth_bytes_per_second), string(packer, watched_state(row)));
    }
    fputs("],\"accounts\":[", out);
    for (guint i = 0; i < scope->cgroups->len; i++) {
        const struct cgroup_snapshot *group =
            &g_array_index(scope->cgroups, struct cgroup_snapshot, i);
        const struct cgroup_account *account = &group->account;
        g_autofree char *label = cgroup_label(group->container, group->path);
        fprintf(out, "%s[%u,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
                comma(i), string(packer, label), group->rss_bytes, account->total,
                account->anonymous, account->page_cache, account->shared, account->kernel);
        write_size_or_null(out, account->limit, account->limit);
        write_size_or_null(out, account->tightest.limit,
                           account->tightest.limit - account->tightest.charged);
        fputc(']', out);
    }
    fputs("]}", out);
}

/* To a browser, "</script" or "<!--" ends the data even inside a JSON string. */
static void write_strings(FILE *out, const GPtrArray *strings)
{
    json_t *array = json_array();
    for (guint i = 0; i < strings->len; i++)
        json_array_append_new(array, json_string(strings->pdata[i]));
    char *text = json_dumps(array, JSON_COMPACT | JSON_ENSURE_ASCII);
    for (const char *at = text; *at; at++)
        if (*at == '<')
            fputs("\\u003c", out);
        else
            fputc(*at, out);
    free(text);
    json_decref(array);
}

void html_write_data(FILE *out, const struct snapshot *snapshot,
                     const struct report_options *options)
{
    static const char *const weights[][2] = {
        [WEIGHT_BYTES] = {"live", "allocated"},
        [WEIGHT_COUNT] = {"blocks", "allocations"},
        [WEIGHT_RESIDENT] = {"resident", "resident"},
    };
    g_autoptr(GHashTable) string_indexes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) frame_indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) label_indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) frames = g_string_new(NULL);
    struct packer packer = {out,           options, string_indexes, frame_indexes,
                            label_indexes, strings, frames,         0};

    fprintf(out, "{\"weight\":\"%s\",\"now\":", weights[options->weight][options->ignore_free]);
    write_snapshot(&packer, snapshot);
    fputs(",\"before\":", out);
    if (options->baseline)
        write_snapshot(&packer, options->baseline);
    else
        fputs("null", out);
    if (snapshot->scope)
        write_watch(&packer, snapshot->scope);
    fputs(",\"timeline\":[", out);
    write_timeline(&packer, options->timeline);
    fprintf(out, "],\"frames\":[%s],\"strings\":", frames->str);
    write_strings(out, strings);
    fputc('}', out);
}
