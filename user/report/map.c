#include "report/map.h"

#include "base/text.h"
#include "base/units.h"
#include "report/json.h"
#include "report/remarks.h"
#include "report/text_parts.h"
#include "snapshot/naming.h"

#include <inttypes.h>
#include <sys/mman.h>

#define CATEGORY_WIDTH 19

static struct figure protection_of(const struct map_entry *entry)
{
    return (struct figure){{entry->protection & PROT_READ ? 'r' : '-',
                            entry->protection & PROT_WRITE ? 'w' : '-',
                            entry->protection & PROT_EXEC ? 'x' : '-', entry->shared ? 's' : 'p'}};
}

static void add_flag(GString *flags, const char *name, uint64_t bytes, uint64_t scale)
{
    g_string_append_printf(flags, "%s%s%s%s", flags->len ? ", " : "", name, bytes ? " " : "",
                           bytes ? units_size(bytes, scale).text : "");
}

static void write_flags(FILE *out, const struct map_entry *entry, uint64_t scale)
{
    g_autoptr(GString) flags = g_string_new(NULL);
    if (entry->swap)
        add_flag(flags, "swap", entry->swap, scale);
    if (entry->transparent_huge)
        add_flag(flags, "thp", entry->transparent_huge, scale);
    if (entry->hugetlb)
        add_flag(flags, "hugetlb", entry->hugetlb, scale);
    if (entry->huge_advised)
        add_flag(flags, "thpad", 0, scale);
    if (entry->huge_forbidden)
        add_flag(flags, "nothp", 0, scale);
    if (entry->no_reserve)
        add_flag(flags, "noreserve", 0, scale);
    if (flags->len)
        fprintf(out, "  (%s)", flags->str);
}

static void write_text(FILE *out, const char *before, const char *text)
{
    if (!text || !*text)
        return;
    g_autofree char *shown = text_printable(text);
    fprintf(out, "%s%s", before, shown);
}

static void write_entry(FILE *out, const struct map_entry *entry, bool has_site, uint64_t scale)
{
    fprintf(out, "%012" PRIx64 "-%012" PRIx64 " %9s %9s %s  ", entry->start, entry->end,
            units_size(entry->end - entry->start, scale).text,
            entry->resident ? units_size(entry->resident, scale).text : "-",
            protection_of(entry).text);
    if (entry->owner || *entry->path || has_site)
        text_write_cell(out, entry->category, CATEGORY_WIDTH);
    else
        write_text(out, "", entry->category);
    write_text(out, "  ", entry->owner);
    write_text(out, "  ", entry->path);
    if (has_site)
        fprintf(out, "  site %" PRId64, entry->site);
    write_flags(out, entry, scale);
    fputc('\n', out);
}

static void write_stack(FILE *out, const struct site *site)
{
    fprintf(out, "\nsite %" PRIu32 " (%s)\n", site->id, site_kind_name(site->kind));
    for (uint32_t i = 0; i < site->backtrace->depth; i++) {
        g_autofree char *frame = frame_describe(site->backtrace->frames[i]);
        fprintf(out, "     %s\n", frame);
    }
    if (!site->backtrace->complete)
        fputs("     (may be incomplete)\n", out);
}

static void write_totals(FILE *out, const struct process_snapshot *process, uint64_t scale)
{
    uint64_t size = 0;
    for (guint i = 0; i < process->map->len; i++) {
        const struct map_entry *entry = &g_array_index(process->map, struct map_entry, i);
        size += entry->end - entry->start;
    }
    fprintf(out, "%-25s %9s %9s  in %s\n\n", "Total", units_size(size, scale).text,
            units_size(process->rss_bytes, scale).text,
            units_count_of(process->map->len, "range").text);
    for (guint i = 0; i < process->categories->len; i++) {
        const struct category *category = &g_array_index(process->categories, struct category, i);
        text_write_cell(out, category->name, 25);
        fprintf(out, " %9s %9s%s\n", units_size(category->usage.reserved, scale).text,
                units_size(category->usage.resident, scale).text,
                category->estimated || category->resident_estimated ? "  estimated" : "");
    }
    for (guint i = 0; i < process->notes->len; i++)
        write_text(out, "\n", process->notes->pdata[i]);
    if (process->notes->len)
        fputc('\n', out);
}

/* Many ranges share a site, so each stack is printed once, below the list. */
static void write_process(FILE *out, const struct process_snapshot *process, uint64_t scale)
{
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) makers = g_ptr_array_new();
    for (guint i = 0; i < process->sites->len; i++) {
        struct site *site = &g_array_index(process->sites, struct site, i);
        g_hash_table_insert(sites, GUINT_TO_POINTER(site->id), site);
    }
    g_autofree char *identity = remark_on_identity(process);
    fprintf(out, "%s\n\n%-25s %9s %9s %s  %-*s  Owner\n", identity, "Range", "Size", "Resident",
            "Prot", CATEGORY_WIDTH, "Category");
    for (guint i = 0; i < process->map->len; i++) {
        const struct map_entry *entry = &g_array_index(process->map, struct map_entry, i);
        struct site *site = g_hash_table_lookup(sites, (void *)entry->site);
        write_entry(out, entry, site != NULL, scale);
        if (site && g_hash_table_add(seen, site))
            g_ptr_array_add(makers, site);
    }
    write_totals(out, process, scale);
    for (guint i = 0; i < makers->len; i++)
        write_stack(out, makers->pdata[i]);
}

void map_write_text(FILE *out, const struct snapshot *snapshot,
                    const struct report_options *options)
{
    for (guint i = 0; i < snapshot->processes->len; i++) {
        if (i)
            fputc('\n', out);
        write_process(out, snapshot->processes->pdata[i], options->scale);
    }
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void write_json_entry(struct encoder *encoder, const struct map_entry *entry, bool has_sites)
{
    char tid[24] = "null", site[24] = "null";
    if (entry->tid)
        g_snprintf(tid, sizeof tid, "%d", entry->tid);
    if (has_sites && entry->site >= 0)
        g_snprintf(site, sizeof site, "%" PRId64, entry->site);
    fprintf(encoder->out,
            "{\"start\":\"0x%" PRIx64 "\",\"end\":\"0x%" PRIx64 "\",\"size_bytes\":%" PRIu64
            ",\"protection\":\"%s\",\"resident_bytes\":%" PRIu64 ",\"swap_bytes\":%" PRIu64
            ",\"transparent_huge_bytes\":%" PRIu64 ",\"hugetlb_bytes\":%" PRIu64
            ",\"page_size\":%" PRIu64,
            entry->start, entry->end, entry->end - entry->start, protection_of(entry).text,
            entry->resident, entry->swap, entry->transparent_huge, entry->hugetlb,
            entry->page_size);
    fprintf(encoder->out,
            ",\"no_reserve\":%s,\"huge_advised\":%s,\"huge_forbidden\":%s,\"category\":%s,"
            "\"owner\":%s,\"tid\":%s,\"path\":%s,\"site\":%s}",
            truth(entry->no_reserve), truth(entry->huge_advised), truth(entry->huge_forbidden),
            json_encode_string(encoder, entry->category), json_encode_string(encoder, entry->owner),
            tid, json_encode_string(encoder, *entry->path ? entry->path : NULL), site);
}

static void write_json_map(struct encoder *encoder, const struct process_snapshot *process)
{
    fputs(",\"map\":[", encoder->out);
    for (guint i = 0; i < process->map->len; i++) {
        if (i)
            fputc(',', encoder->out);
        write_json_entry(encoder, &g_array_index(process->map, struct map_entry, i),
                         process->level != LEVEL_SUMMARY);
    }
    fputc(']', encoder->out);
}

void map_write_json(FILE *out, const struct snapshot *snapshot,
                    const struct report_options *options)
{
    json_write_with(out, snapshot, options, write_json_map);
}
