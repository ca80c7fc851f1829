#include "report/text_parts.h"

#include "analysis/rank.h"
#include "base/sampling.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/naming.h"

#include <inttypes.h>
#include <string.h>

#define INDENT "     "
#define FRAMES_OF_A_SUSPECT 6
#define FRAMES_OF_OTHERS 3

static void write_verdict(FILE *out, const struct site *site)
{
    if (site->verdict == VERDICT_GROWING)
        fprintf(out, "growing %s: ", units_rate(site->growth_bytes_per_second).text);
    else if (site->verdict == VERDICT_STEADY)
        fputs("steady: ", out);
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
    fprintf(out, "  [%s%s]\n", category, site->pooled ? ", inside a pool" : "");
    if (site->thread_name) {
        g_autofree char *thread = text_printable(site->thread_name);
        fprintf(out, "   in thread %d (%s)\n", site->tid, thread);
    }
    if (site->doubtful_bytes)
        fprintf(out, "   %s of it may have been freed while events were lost\n",
                units_size(site->doubtful_bytes, options->scale).text);
    if (site->pinned_bytes >= MB && site->pinned_bytes >= site->live_bytes / 4)
        fprintf(out, "   keeps %s of free heap from going back to the kernel\n",
                units_size(site->pinned_bytes, options->scale).text);
}

/* A long name loses its middle, so that its file and line stay in view. */
static void write_frame(FILE *out, const struct frame *frame, bool whole)
{
    g_autofree char *text = frame_describe(frame);
    const int room = TEXT_WIDTH - (int)strlen(INDENT), tail = 36;
    long length = g_utf8_strlen(text, -1);
    if (whole || length <= room)
        fprintf(out, INDENT "%s\n", text);
    else
        fprintf(out, INDENT "%.*s...%s\n",
                (int)(g_utf8_offset_to_pointer(text, room - tail - 3) - text), text,
                g_utf8_offset_to_pointer(text, length - tail));
}

static void write_gap(FILE *out, uint32_t frames)
{
    if (frames)
        fprintf(out, INDENT "... %" PRIu32 " more\n", frames);
}

static uint32_t write_run(FILE *out, const struct backtrace *stack, uint32_t from, uint32_t count,
                          uint32_t end)
{
    /* A line that says "1 more" saves nothing. */
    uint32_t to = from + count + 1 >= end ? end : from + count;
    for (uint32_t i = from; i < to; i++)
        write_frame(out, stack->frames[i], false);
    return to;
}

/* Where the program's own frames end, and the C library's start-up code begins. */
static uint32_t own_depth(const struct backtrace *stack, uint32_t origin)
{
    uint32_t end = stack->depth;
    if (end > origin + 1 && g_strcmp0(stack->frames[end - 1]->function, "_start") == 0)
        end--;
    while (stack->complete && end > origin + 1 && frame_is_plumbing(stack->frames[end - 1]))
        end--;
    return end;
}

/* The library call that the program made, the frames that made it, and its Java callers. */
static void write_brief_stack(FILE *out, const struct backtrace *stack, uint32_t frames)
{
    uint32_t origin = backtrace_origin(stack), end = own_depth(stack, origin);
    uint32_t at = origin && stack->frames[origin - 1]->kind != FRAME_KERNEL ? origin - 1 : origin;
    uint32_t java = at;
    while (java < end && stack->frames[java]->kind != FRAME_JAVA)
        java++;
    if (java < end && java > at + 3) {
        at = write_run(out, stack, at, 2, end);
        write_gap(out, java - at);
        at = java;
    }
    at = write_run(out, stack, at, java < end ? frames + java - at : frames, end);
    write_gap(out, end - at);
}

void text_write_stack(FILE *out, const struct site *site, bool whole, uint32_t frames)
{
    const struct backtrace *stack = site->backtrace;
    for (uint32_t i = 0; whole && i < stack->depth; i++)
        write_frame(out, stack->frames[i], true);
    if (!whole)
        write_brief_stack(out, stack, frames);
    if (!stack->complete)
        fputs(stack->depth ? INDENT "(stack cut short)\n" : INDENT "(no stack)\n", out);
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
    return site->kind == SITE_MALLOC ? site->live_bytes : site->usage.resident + site->usage.swap;
}

bool text_write_sites(FILE *out, const struct process_snapshot *process,
                      const struct report_options *options)
{
    g_autoptr(GPtrArray) sites = rank_shown_sites(process, options->ignore_free);
    bool marked = false;
    uint64_t heaviest = 0, rest = 0;
    unsigned shown = 0;
    for (guint i = 0; i < sites->len; i++) {
        const struct site *site = sites->pdata[i];
        bool suspect = i == 0 || site->verdict == VERDICT_GROWING;
        heaviest = MAX(heaviest, weight(site, options));
        bool matters = options->top_given || suspect || weight(site, options) >= heaviest / 100;
        if (shown == options->top || !matters) {
            rest += options->ignore_free ? site->total_bytes : site->usage.resident;
            continue;
        }
        write_heading(out, ++shown, site, options);
        text_write_stack(out, site, options->top_given,
                         suspect ? FRAMES_OF_A_SUSPECT : FRAMES_OF_OTHERS);
        write_blocks(out, site->blocks);
        marked |= site->estimated;
    }
    if (shown < sites->len)
        fprintf(out, "(%s with %s %s; -T N shows N sites, with whole stacks)\n",
                units_count_of(sites->len - shown, "more site").text,
                units_size(rest, options->scale).text,
                options->ignore_free ? "allocated" : "resident");
    if (sites->len)
        fputc('\n', out);
    return marked;
}
