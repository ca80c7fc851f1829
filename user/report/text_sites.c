#include "report/text_parts.h"

#include "analysis/calls.h"
#include "analysis/rank.h"
#include "base/sampling.h"
#include "base/text.h"
#include "base/units.h"
#include "report/text_stack.h"
#include "snapshot/naming.h"

#include <inttypes.h>
#include <string.h>

#define FRAMES_OF_A_SUSPECT 6
#define FRAMES_OF_OTHERS 3
#define SUSPECTS 2 /* so many sites at most get the longer stack */

static void write_verdict(FILE *out, const struct site *site)
{
    if (site->verdict == VERDICT_GROWING)
        fprintf(out, "growing %s: ", units_rate(site->growth_bytes_per_second).text);
    else if (site->verdict == VERDICT_STEADY)
        fputs("steady: ", out);
}

/* The ledger counts neighbouring mappings as one, so only the number of calls is exact. */
static void write_mapped(FILE *out, const struct site *site, const char *mark, uint64_t scale)
{
    struct figure calls = units_count_of(site->total_count, "mapping");
    fprintf(out, ", %s%s ", mark, units_size(site->live_bytes, scale).text);
    if (site->live_bytes == site->total_bytes)
        fprintf(out, "in %s, none unmapped", calls.text);
    else
        fprintf(out, "left of %s in %s", units_size(site->total_bytes, scale).text, calls.text);
}

static void write_figures(FILE *out, const struct site *site, const struct report_options *options)
{
    const char *mark = site->estimated ? ESTIMATE_MARK : "";
    uint64_t scale = options->scale;
    if (options->ignore_free) {
        fprintf(out, "%s%s%s allocated in %s, %s%s still live, peak %s", mark,
                units_size(site->total_bytes, scale).text,
                sampling_margin_text(site->total_bytes, site->total_variance).text,
                units_count_of(site->total_count, site_noun(site)).text, mark,
                units_size(site->live_bytes, scale).text, units_size(site->peak_bytes, scale).text);
        return;
    }
    write_verdict(out, site);
    fprintf(out, "%s%s resident", mark, units_size(site->usage.resident, scale).text);
    if (site->usage.swap)
        fprintf(out, ", %s in swap", units_size(site->usage.swap, scale).text);
    if (site->kind == SITE_PAGES) {
        fputs(", first touched here", out);
        return;
    }
    if (site->kind == SITE_MMAP) {
        write_mapped(out, site, mark, scale);
        return;
    }
    fprintf(out, ", %s%s%s in %s", mark, units_size(site->live_bytes, scale).text,
            sampling_margin_text(site->live_bytes, site->live_variance).text,
            units_count_of(site->live_count, site_noun(site)).text);
    if (site->total_count > site->live_count)
        fprintf(out, ", %s freed", units_count(site->total_count - site->live_count).text);
    else if (site->total_bytes == site->live_bytes)
        fputs(", none freed", out);
}

static void write_heading(FILE *out, unsigned rank, const struct site *site,
                          const struct report_options *options)
{
    fprintf(out, "%u. ", rank);
    write_figures(out, site, options);
    g_autofree char *category = text_printable(site->category ? site->category : CATEGORY_UNKNOWN);
    fprintf(out, "  [%s%s]\n", category,
            site->pooled && site->kind == SITE_MALLOC ? ", inside a pool" : "");
    if (site->thread_name) {
        g_autofree char *thread = text_printable(site->thread_name);
        if (site->kind == SITE_KERNEL && !options->threads)
            fprintf(out, "   for %s, last as pid %d\n", thread, site->tid);
        else
            fprintf(out, "   in thread %d (%s)\n", site->tid, thread);
    }
    if (site->doubtful_bytes)
        fprintf(out, "   %s of it may have been freed %s\n",
                units_size(site->doubtful_bytes, options->scale).text,
                site->kind == SITE_KERNEL ? "unseen" : "while events were lost");
    if (site->pinned_bytes >= MB && site->pinned_bytes >= site->live_bytes / 4)
        fprintf(out, "   keeps %s of free heap from going back to the kernel\n",
                units_size(site->pinned_bytes, options->scale).text);
}

static void write_blocks(FILE *out, const GArray *blocks)
{
    for (guint i = 0; blocks && i < blocks->len; i++) {
        const struct listed_block *block = &g_array_index(blocks, struct listed_block, i);
        fprintf(out, "   addr = 0x%" PRIx64 " size = %" PRIu64 " age = %s\n", block->address,
                block->size, units_time((double)block->age_ms / 1000).text);
    }
}

static uint64_t weight(const struct site *site, const struct report_options *options)
{
    if (options->ignore_free)
        return site->total_bytes;
    if (site->kind == SITE_MALLOC)
        return site->live_bytes + site->pinned_bytes;
    /* Pages are pooled once the allocator is traced, whose sites then say more. */
    if (site->pooled || (site_is_file_backed(site) && site->verdict != VERDICT_GROWING))
        return 0;
    /* Address space that keeps growing runs out, however little of it is resident. */
    return site->usage.resident + site->usage.swap +
           (site->verdict == VERDICT_GROWING ? site->live_bytes / 64 : 0);
}

/* With -T, or any option that asks about single sites, none are merged. */
static GArray *entries_of(const struct process_snapshot *process,
                          const struct report_options *options)
{
    g_autoptr(GPtrArray) sites = rank_shown_sites(process, options->ignore_free);
    bool has_blocks = sites->len && ((const struct site *)sites->pdata[0])->blocks;
    if (!options->top_given && !options->ignore_free && !has_blocks)
        return calls_merge(sites);
    GArray *entries = g_array_sized_new(FALSE, FALSE, sizeof(struct site_sum), sites->len);
    for (guint i = 0; i < sites->len; i++)
        g_array_append_val(entries, ((struct site_sum){*(const struct site *)sites->pdata[i], 1}));
    return entries;
}

bool text_write_sites(FILE *out, const struct process_snapshot *process,
                      const struct report_options *options)
{
    g_autoptr(GArray) entries = entries_of(process, options);
    bool marked = false;
    uint64_t heaviest = 0, rest = 0;
    unsigned shown = 0, left_out = 0, growing = 0;
    for (guint i = 0; i < entries->len; i++) {
        const struct site_sum *entry = &g_array_index(entries, struct site_sum, i);
        const struct site *site = &entry->site;
        heaviest = MAX(heaviest, weight(site, options));
        bool matters = options->top_given || weight(site, options) > heaviest / 100;
        if (shown == options->top || !matters) {
            rest += options->ignore_free ? site->total_bytes : site->usage.resident;
            left_out += entry->count;
            growing += site->verdict == VERDICT_GROWING ? entry->count : 0;
            continue;
        }
        bool suspect = !shown || (site->verdict == VERDICT_GROWING && shown < SUSPECTS &&
                                  weight(site, options) > heaviest / 10);
        uint32_t frames = suspect ? FRAMES_OF_A_SUSPECT : FRAMES_OF_OTHERS;
        write_heading(out, ++shown, site, options);
        if (entry->count > 1)
            text_write_call(out, entry, frames);
        else
            text_write_stack(out, site, options->top_given, frames);
        write_blocks(out, site->blocks);
        marked |= site->estimated;
    }
    if (left_out) {
        fprintf(out, "(%s with %s %s", units_count_of(left_out, shown ? "more site" : "site").text,
                units_size(rest, options->scale).text,
                options->ignore_free ? "allocated" : "resident");
        if (growing)
            fprintf(out, ", %s growing", units_count(growing).text);
        fputs("; -T N shows N sites, with whole stacks)\n", out);
    }
    if (entries->len)
        fputc('\n', out);
    return marked;
}
