#include "analysis/leak_words.h"

#include "analysis/rank.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/naming.h"

#include <math.h>
#include <string.h>

#define say g_string_append_printf

static bool is_threads(const struct site *site)
{
    return site->kind == SITE_MMAP && g_strcmp0(site->category, CATEGORY_THREAD) == 0;
}

static bool has_unjoined_threads(const struct process_snapshot *process)
{
    const struct category *category = process_snapshot_category(process, CATEGORY_THREAD);
    const GArray *details = category ? category->details : NULL;
    for (guint i = 0; details && i < details->len; i++)
        if (g_str_equal(g_array_index(details, struct category_detail, i).label, DETAIL_UNJOINED))
            return true;
    return false;
}

static void say_threads(GString *text, const struct process_snapshot *process,
                        const struct site *site)
{
    g_autofree char *name = site_describe(site);
    double stack_size = (double)site->total_bytes / (double)MAX(site->total_count, 1);
    double hourly = 3600 * site->growth_bytes_per_second / MAX(stack_size, 1);
    bool slow = hourly < 120;
    say(text, "Likely thread leak: %s adds about %s %s, ", name,
        units_count_of((uint64_t)ceil(slow ? hourly : hourly / 60 - 0.5), "thread").text,
        slow ? "an hour" : "a minute");
    if (has_unjoined_threads(process))
        say(text, "which exit but are never joined");
    else
        say(text, "and %s are now alive", units_count(process->threads).text);
}

/* Returns whether the subject is plural. */
static bool say_subject(GString *text, const struct cause *cause)
{
    const struct site *site = &cause->sum.site;
    g_autofree char *name = site_describe(site);
    say(text, "%s%s", site->kind == SITE_PAGES ? "memory first touched by " : "", name);
    const struct frame *caller = backtrace_known_caller(site->backtrace);
    if (cause->under) {
        g_autofree char *under = text_printable(cause->under->function);
        say(text, " and %s under %s", units_count_of(cause->sum.count - 1, "more site").text,
            under);
    } else if (caller) {
        g_autofree char *from = frame_describe(caller);
        say(text, ", called from %s,", from);
    }
    return cause->under && site->kind != SITE_PAGES;
}

/* To get an aligned mapping, a program maps more than it needs and unmaps both ends. */
static bool is_trimmed_to_align(const GArray *map, const struct site *site)
{
    uint64_t cut = (site->total_bytes - site->live_bytes) / site->total_count;
    uint64_t alignment = UINT64_C(1) << (g_bit_storage(cut) - 1);
    for (guint i = 0; i < map->len; i++) {
        const struct map_entry *entry = &g_array_index(map, struct map_entry, i);
        if (entry->site == site->id && (entry->start % alignment || alignment <= entry->page_size))
            return false;
    }
    return true;
}

/* Nearly every call has left a separate stretch behind, and yet some bytes have gone. */
static bool is_partly_unmapped(const GArray *map, const struct cause *cause)
{
    const struct site *site = &cause->sum.site;
    return site->kind == SITE_MMAP && cause->sum.count == 1 && site->total_count &&
           (double)site->live_count >= 0.95 * (double)site->total_count &&
           (double)site->live_bytes < 0.9 * (double)site->total_bytes &&
           !is_trimmed_to_align(map, site);
}

static void say_growth(GString *text, const struct process_snapshot *process,
                       const struct cause *cause)
{
    const struct site *site = &cause->sum.site;
    say(text, cause->adder ? "A collection keeps filling: " : "Likely leak: ");
    const char *growing = say_subject(text, cause) ? "are growing" : "is growing";
    say(text, " %s by %s%s, to %s", process->exited ? "grew" : growing,
        site->estimated ? "about " : "", units_rate(site->growth_bytes_per_second).text,
        units_size(site->live_bytes, 0).text);
    if (site->kind == SITE_MALLOC || site->kind == SITE_KERNEL)
        say(text, " in %s", units_count_of(site->live_count, "block").text);
    if (is_partly_unmapped(process->map, cause))
        say(text, ", since only a part of each mapping is unmapped");
    if (cause->adder) {
        const char *function = cause->adder->function;
        g_autofree char *bare = g_strndup(function, strcspn(function, "<"));
        g_autofree char *name = text_printable(bare);
        say(text, ", as %s adds entries; that is a leak only if the data is not wanted", name);
    }
    if (cause->older_bytes >= MAX(process->rss_bytes / 20, 1))
        say(text, "; another %s from before the attach is in %ss of the same size",
            units_size(cause->older_bytes, 0).text, site_noun(site));
}

static void say_cause(GString *text, const struct process_snapshot *process,
                      const struct cause *cause)
{
    if (is_threads(&cause->sum.site))
        say_threads(text, process, &cause->sum.site);
    else
        say_growth(text, process, cause);
}

void leak_words_append(GString *text, const struct process_snapshot *process, const GArray *causes)
{
    const struct cause *first = (const struct cause *)causes->data, *second = NULL;
    double rate = site_resident_rate(&first->sum.site);
    /* Leaked threads weigh little, but a process runs out of them long before it runs out of RAM.
     */
    for (guint i = 1; !second && i < causes->len; i++) {
        const struct site *site = &first[i].sum.site;
        if (is_threads(site) || (rate > 0 && site_resident_rate(site) >= rate / 4))
            second = &first[i];
    }
    say_cause(text, process, first);
    if (second)
        say_cause(g_string_append(text, ". "), process, second);

    double rest = -rate - (second ? site_resident_rate(&second->sum.site) : 0);
    for (guint i = 0; i < process->sites->len; i++)
        rest += site_resident_rate(&g_array_index(process->sites, struct site, i));
    if (rate > 0 && rest >= rate / 4)
        say(text, "; other sites add %s", units_rate(rest).text);
}
