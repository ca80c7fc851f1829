/* What `VM.native_memory detail` adds to the summary: the virtual memory map, and the sites. */
#include "report/nmt_parts.h"

#include "analysis/rank.h"
#include "base/sampling.h"
#include "base/text.h"
#include "snapshot/naming.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#define UNDER_STACK "                             "

static void write_stack(FILE *out, const char *indent, const struct backtrace *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        g_autofree char *text = frame_describe(stack->frames[i]);
        fprintf(out, "%s[0x%016" PRIx64 "] %s\n", indent, stack->frames[i]->address, text);
    }
    if (!stack->complete)
        fprintf(out, "%s[%s]\n", indent, stack->depth ? "stack may be incomplete" : "no stack");
}

static void write_region(const struct nmt_page *page, const struct map_entry *entry,
                         const struct site *site)
{
    g_autofree char *category = text_printable(site              ? site->category
                                               : entry->category ? entry->category
                                                                 : CATEGORY_UNKNOWN);
    fprintf(page->out, "[0x%016" PRIx64 " - 0x%016" PRIx64 "] %s %s for %s%s\n", entry->start,
            entry->end, entry->protection == PROT_NONE ? "reserved" : "reserved and committed",
            nmt_size(page, entry->end - entry->start, 0).text, category, site ? " from" : "");
    if (site)
        write_stack(page->out, "    ", site->backtrace);

    const char *what = entry->owner ? entry->owner : entry->path;
    g_autofree char *shown = text_printable(what ? what : "");
    fprintf(page->out, "    (resident=%s)%s%s\n \n", nmt_size(page, entry->resident, 0).text,
            *shown ? " " : "", shown);
}

void nmt_write_map(const struct nmt_page *page, const struct process_snapshot *process)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < process->sites->len; i++) {
        struct site *site = &g_array_index(process->sites, struct site, i);
        if (site->kind == SITE_MMAP)
            g_hash_table_insert(by_id, GUINT_TO_POINTER(site->id), site);
    }
    fputs("Virtual memory map:\n \n", page->out);
    for (guint i = 0; i < process->map->len; i++) {
        const struct map_entry *entry = &g_array_index(process->map, struct map_entry, i);
        const struct site *site =
            entry->site < 0 ? NULL : g_hash_table_lookup(by_id, GUINT_TO_POINTER(entry->site));
        if (nmt_is_visible(page, entry->end - entry->start))
            write_region(page, entry, site);
    }
}

static void write_figures(const struct nmt_page *page, const struct site_pair *pair)
{
    const struct site *site = pair->site;
    const struct site_figures *now = &pair->now, *before = &pair->before;
    g_autofree char *category = text_printable(site->category ? site->category : CATEGORY_UNKNOWN);
    struct figure live = nmt_size(page, now->live_bytes, before->live_bytes);
    bool wrapped = page->dialect->tags_every_malloc && site->kind != SITE_MMAP && !page->is_diff;
    if (site->kind == SITE_MMAP)
        fprintf(page->out, UNDER_STACK "(mmap: reserved=%s, committed=%s Type=%s)", live.text,
                nmt_size(page, now->usage.committed, before->usage.committed).text, category);
    else
        fprintf(page->out, UNDER_STACK "%s(%s=%s %s=%s %s)", wrapped ? "(" : "",
                site_kind_name(site->kind), live.text, page->dialect->tag_word, category,
                nmt_count(page, now->live_count, before->live_count).text);

    if (!page->is_diff && site->live_bytes >= site->peak_bytes)
        fputs(" (at peak)", page->out);
    else if (!page->is_diff)
        fprintf(page->out, " (peak=%s)", nmt_size(page, site->peak_bytes, 0).text);
    fprintf(page->out, "%s\n" UNDER_STACK "(resident=%s", wrapped ? ")" : "",
            nmt_size(page, now->usage.resident, before->usage.resident).text);
}

static void write_site(const struct nmt_page *page, const struct site_pair *pair, bool ignore_free)
{
    const struct site *site = pair->site;
    FILE *out = page->out;
    write_stack(out, "", site->backtrace);
    write_figures(page, pair);
    if (ignore_free)
        fprintf(out, ", allocated=%s %s",
                nmt_size(page, pair->now.total_bytes, pair->before.total_bytes).text,
                nmt_count(page, pair->now.total_count, pair->before.total_count).text);
    if (site->verdict == VERDICT_GROWING)
        fprintf(out, ", growing %s", units_rate(site->growth_bytes_per_second).text);
    if (site->thread_name) {
        g_autofree char *thread = text_printable(site->thread_name);
        fprintf(out, ", thread=%s", thread);
    }
    uint64_t margin = sampling_margin(site->live_bytes, site->live_variance);
    if (margin)
        fprintf(out, ", margin=%s", nmt_size(page, margin, margin).text);
    fputs(site->estimated ? ", estimated)\n" : ")\n", out);
    for (guint i = 0; site->blocks && i < site->blocks->len; i++) {
        const struct listed_block *block = &g_array_index(site->blocks, struct listed_block, i);
        fprintf(out, UNDER_STACK "(addr=0x%" PRIx64 " size=%" PRIu64 ")\n", block->address,
                block->size);
    }
    fputc('\n', out);
}

static GArray *unpaired_sites(const struct process_snapshot *process, bool ignore_free)
{
    g_autoptr(GPtrArray) sites = rank_shown_sites(process, ignore_free);
    GArray *pairs = g_array_sized_new(FALSE, FALSE, sizeof(struct site_pair), sites->len);
    for (guint i = 0; i < sites->len; i++) {
        struct site_pair pair = {.site = sites->pdata[i]};
        site_figures_add(&pair.now, pair.site);
        g_array_append_val(pairs, pair);
    }
    return pairs;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Outside a difference the earlier figures are 0, so this is the site's size. */
static uint64_t change_of(const struct site_pair *pair, bool ignore_free)
{
    if (ignore_free)
        return distance(pair->now.total_bytes, pair->before.total_bytes);
    return MAX(distance(pair->now.live_bytes, pair->before.live_bytes),
               distance(pair->now.usage.committed, pair->before.usage.committed));
}

void nmt_write_sites(const struct nmt_page *page, const struct process_snapshot *before,
                     const struct process_snapshot *process, const struct report_options *options)
{
    g_autoptr(GArray) pairs =
        page->is_diff ? diff_sites(before, process) : unpaired_sites(process, options->ignore_free);
    unsigned written = 0, omitted = 0;
    fputs("Details:\n\n", page->out);
    for (guint i = 0; i < pairs->len && !(options->top_given && written == options->top); i++) {
        const struct site_pair *pair = &g_array_index(pairs, struct site_pair, i);
        uint64_t change = change_of(pair, options->ignore_free);
        if (nmt_is_visible(page, change)) {
            write_site(page, pair, options->ignore_free);
            written++;
        } else {
            omitted += change > 0;
        }
    }
    if (omitted)
        fprintf(page->out, "(%u call sites weighting less than 1%s each omitted.)\n\n", omitted,
                units_scale_name(page->scale));
}
