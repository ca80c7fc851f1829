#include "analysis/conclusion.h"

#include "analysis/java_causes.h"
#include "analysis/leak_words.h"
#include "analysis/rank.h"
#include "base/units.h"
#include "snapshot/naming.h"

#include <string.h>

#define LEAST_FRAGMENTATION (4 * MB)
#define MAX_WARM_UP_BYTES (256 * KB)
#define START_UP_SECONDS 60
#define FORECAST_SECONDS (365 * 86400)

struct draft {
    GString *text;
    const struct process_snapshot *process;
    const struct findings *findings;
    const GArray *causes;
    const struct site *leak; /* the first cause's sites as one, or NULL */
    double leak_rate;        /* of all growing sites, in resident bytes */
};

#define say(draft, ...) g_string_append_printf((draft)->text, __VA_ARGS__)

static const struct site *site_at(const struct process_snapshot *process, guint index)
{
    return &g_array_index(process->sites, struct site, index);
}

static void say_site(struct draft *draft, const struct site *site)
{
    g_autofree char *name = site_describe(site);
    say(draft, "%s", name);
}

static void say_forecast(struct draft *draft, double rate)
{
    const struct process_snapshot *process = draft->process;
    /* A leak that is filling free heap shows in RSS only once that is used up. */
    rate = MAX(rate, draft->findings->rss.rate);
    double room = (double)minus_or_zero(process->memory_limit, process->memory_charged);
    if (process->memory_limit && !process->exited && room < rate * FORECAST_SECONDS)
        say(draft, "; at this rate its cgroup reaches the limit of %s in about %s",
            units_size(process->memory_limit, 0).text, units_time(room / rate).text);
}

/* What came after the last reading has no resident size, and a thread's stack is mostly unused. */
static uint64_t held_by(const struct site *site)
{
    bool is_sparse = site_is_file_backed(site) || g_strcmp0(site->category, CATEGORY_THREAD) == 0;
    return is_sparse ? site->usage.resident : site->usage.committed;
}

static bool conclude_killed(struct draft *draft)
{
    const struct process_snapshot *process = draft->process;
    if (!process->oom_killed)
        return false;
    say(draft,
        "The kernel killed this process for lack of memory, with %s resident at the last reading",
        units_size(process->rss_bytes, 0).text);
    if (process->memory_limit)
        say(draft, " and a cgroup limit of %s", units_size(process->memory_limit, 0).text);

    const struct site *largest = NULL;
    for (guint i = 0; i < process->sites->len; i++)
        if (!largest || held_by(site_at(process, i)) > held_by(largest))
            largest = site_at(process, i);
    /* A burst can fill the memory too fast for a verdict, beside a leak that is a trickle. */
    bool leaked = draft->leak && largest && held_by(draft->leak) >= held_by(largest) / 2;
    const struct site *culprit = leaked ? draft->leak : largest;
    if (culprit && culprit->live_bytes) {
        say(draft, "; ");
        say_site(draft, culprit);
        say(draft, " held %s", units_size(culprit->live_bytes, 0).text);
    }
    if (leaked)
        say(draft, " and was growing by %s", units_rate(draft->leak->growth_bytes_per_second).text);
    return true;
}

static uint64_t free_heap(const struct process_snapshot *process)
{
    const struct category *category = process_snapshot_category(process, CATEGORY_ALLOCATOR_FREE);
    uint64_t bytes = category ? category->usage.resident : 0;
    return !process->exited && bytes >= LEAST_FRAGMENTATION && bytes >= process->rss_bytes / 4
               ? bytes
               : 0;
}

/* A new program, and a JVM for long after, fills many small tables at an even pace. */
static bool may_be_warming_up(const struct draft *draft)
{
    const struct process_snapshot *process = draft->process;
    const struct site *leak = draft->leak;
    if (!leak || leak->live_bytes >= MAX_WARM_UP_BYTES)
        return false;
    bool is_the_vms = process->runtime && leak->backtrace->depth &&
                      g_strcmp0(leak->backtrace->frames[0]->module, "libjvm.so") == 0;
    return is_the_vms || (process->from_start && draft->findings->seconds < START_UP_SECONDS);
}

static bool conclude_leak(struct draft *draft)
{
    const struct findings *findings = draft->findings;
    if (may_be_warming_up(draft))
        return false;
    /* A trickle at one site is not the answer while something else grows far faster. */
    if (!draft->leak ||
        (findings->rising && !java_bound_of_category(draft->process, findings->rising->name) &&
         MIN(findings->rising_rate, findings->rss.rate) > 10 * draft->leak_rate))
        return false;
    leak_words_append(draft->text, draft->process, draft->causes);
    if (draft->process->heap.walked && free_heap(draft->process) > draft->leak->live_bytes)
        say(draft, "; another %s is free heap (fragmentation)",
            units_size(free_heap(draft->process), 0).text);
    say_forecast(draft, draft->leak_rate);
    const char *cause = java_cause_of(draft->leak->backtrace);
    if (cause)
        say(draft, ". %s", cause);
    return true;
}

/* The fastest site only fills one of the JVM's bounded areas. */
static bool conclude_warm_up(struct draft *draft)
{
    const struct site *site = draft->process->sites->len ? site_at(draft->process, 0) : NULL;
    const char *bound =
        site && site->verdict == VERDICT_GROWING ? java_bound_of_site(draft->process, site) : NULL;
    if (!bound || (draft->findings->rising && draft->findings->rising_rate > 2 * draft->leak_rate))
        return false;
    say(draft,
        "The JVM's own memory %s by %s, most of all in %s: that is no native leak so far, and %s",
        draft->process->exited ? "grew" : "is growing", units_rate(draft->leak_rate).text,
        site->category, bound);
    return true;
}

/* Such as one large buffer whose pages are being touched for the first time. */
static const struct site *main_site_of(const struct process_snapshot *process,
                                       const struct category *category)
{
    for (guint i = 0; i < process->sites->len && category->resident_change > 0; i++) {
        const struct site *site = site_at(process, i);
        if (g_strcmp0(site->category, category->name) == 0 && !site->pooled &&
            site->resident_change > category->resident_change / 2)
            return site;
    }
    return NULL;
}

static bool conclude_rising_category(struct draft *draft)
{
    const struct category *rising = draft->findings->rising;
    const struct process_snapshot *process = draft->process;
    if (!rising)
        return false;
    say(draft, "%s %s by %s, to %s resident", rising->name, process->exited ? "grew" : "is growing",
        units_rate(draft->findings->rising_rate).text, units_size(rising->usage.resident, 0).text);
    const struct site *site = main_site_of(process, rising);
    g_autofree char *holder = site ? site_describe(site) : NULL;
    if (strcmp(rising->name, CATEGORY_ALLOCATOR_FREE) == 0)
        say(draft, ": this is %sfragmentation, not live blocks",
            process->heap.walked ? "" : "probably ");
    else if (java_bound_of_category(process, rising->name))
        say(draft, ": that is no native leak, and %s",
            java_bound_of_category(process, rising->name));
    else if (site)
        say(draft, ", mostly in the %s that %s holds", units_size(site->live_bytes, 0).text,
            holder);
    else if (process_is_kernel(process))
        say(draft, ", with no single traced site behind it");
    else if (process->level == LEVEL_SUMMARY)
        say(draft, "; `nmt-bpf ctl level=detail` shows its sites");
    else if (process->level == LEVEL_MINIMAL)
        say(draft, ", with no single site behind it");
    else if (strcmp(rising->name, CATEGORY_UNTRACED_HEAP) == 0)
        say(draft,
            ", in blocks that were not seen allocated; --level minimal shows who touches them");
    else
        say(draft, ", with no single site behind it; --level minimal shows who touches its pages");
    say_forecast(draft, draft->findings->rising_rate);
    return true;
}

/* What a trim would leave of the free heap. */
static void say_pinned(struct draft *draft, uint64_t rest)
{
    const struct process_snapshot *process = draft->process;
    const struct site *pin = NULL;
    for (guint i = 0; i < process->sites->len; i++)
        if (site_at(process, i)->pinned_bytes > (pin ? pin->pinned_bytes : 0))
            pin = site_at(process, i);
    double alike = pin ? (double)causes_older_bytes(process, pin) : 0;

    if (pin && pin->pinned_bytes >= rest / 2) {
        say(draft, ", and blocks from ");
        say_site(draft, pin);
        say(draft, " pin %s", units_size(pin->pinned_bytes, 0).text);
    } else if (pin && (double)pin->pinned_bytes * (1 + alike / (double)pin->live_bytes) >=
                          (double)rest / 2) {
        say(draft, ", and the rest is probably pinned by blocks like those from ");
        say_site(draft, pin);
    } else {
        say(draft, ", and the rest shares its pages with blocks in use");
    }
}

static bool conclude_fragmentation(struct draft *draft)
{
    const struct process_snapshot *process = draft->process;
    uint64_t bytes = free_heap(process);
    if (!bytes)
        return false;
    const char *opening = "This may be fragmentation: up to";
    if (process->heap.walked)
        opening = !draft->leak && draft->findings->rss.verdict == VERDICT_STEADY
                      ? "This is fragmentation, not a leak:"
                      : "This is fragmentation:";
    say(draft, "%s %s of the %s resident is free memory that the allocator keeps", opening,
        units_size(bytes, 0).text, units_size(process->rss_bytes, 0).text);
    if (!process->heap.walked)
        return true;
    say(draft, "; malloc_trim would give back %s", units_size(process->heap.trimmable, 0).text);
    if (process->heap.trimmable < bytes - bytes / 10)
        say_pinned(draft, bytes - process->heap.trimmable);
    return true;
}

static bool conclude_ended(struct draft *draft)
{
    const struct process_snapshot *process = draft->process;
    if (!process->exited || process->level == LEVEL_MINIMAL)
        return false;
    if (!process_has_calls_traced(process)) {
        say(draft, "It ended, and no allocator in it was traced");
        return true;
    }
    const struct site *largest = NULL;
    struct category_detail live = process_snapshot_live_heap(process);
    bool is_doubtful = process->statistics.lost_events;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = site_at(process, i);
        if (site->kind != SITE_MALLOC || site->pooled)
            continue;
        is_doubtful |= site->doubtful_bytes != 0;
        if (!largest || site->live_bytes > largest->live_bytes)
            largest = site;
    }
    if (!live.bytes) {
        say(draft, "It ended with no traced block still live");
        return true;
    }
    say(draft, "It ended with %s%s in %s never freed", is_doubtful ? "up to " : "",
        units_size(live.bytes, 0).text, units_count_of(live.count, "block").text);
    if (largest) {
        say(draft, "; the largest part, %s, is from ", units_size(largest->live_bytes, 0).text);
        say_site(draft, largest);
    }
    return true;
}

static bool conclude_too_early(struct draft *draft)
{
    int least =
        process_is_kernel(draft->process) ? TREND_LEAST_KERNEL_SECONDS : TREND_LEAST_SECONDS;
    if (draft->findings->seconds >= least)
        return false;
    say(draft, "It is too early to tell what keeps growing; that takes at least %d seconds", least);
    return true;
}

static bool conclude_trickle(struct draft *draft)
{
    if (!may_be_warming_up(draft))
        return false;
    say(draft, "It is too early to tell: ");
    say_site(draft, draft->leak);
    say(draft, " is growing by %s, but holds only %s, and may still be warming up",
        units_rate(draft->leak->growth_bytes_per_second).text,
        units_size(draft->leak->live_bytes, 0).text);
    return true;
}

static bool conclude_unsettled(struct draft *draft)
{
    const struct process_snapshot *process = draft->process;
    const struct site *open = NULL;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = site_at(process, i);
        if (site->verdict == VERDICT_UNKNOWN && !site_is_file_backed(site) &&
            !site_is_frozen(process, site) && site->usage.resident >= process->rss_bytes / 100 &&
            (!open || site->usage.resident > open->usage.resident))
            open = site;
    }
    if (!open)
        return false;
    say(draft, "It is too early to tell: ");
    say_site(draft, open);
    say(draft, " has risen to %s, but %s", units_size(open->live_bytes, 0).text,
        open->doubtful_bytes ? "its frees may be among the events that were not seen"
                             : "not steadily so far");
    return true;
}

static bool conclude_quiet(struct draft *draft)
{
    const struct process_snapshot *process = draft->process;
    const struct trend *rss = &draft->findings->rss;
    if (rss->verdict == VERDICT_GROWING) {
        say(draft, "Resident memory is growing by %s, spread over many sites",
            units_rate(rss->rate).text);
        say_forecast(draft, rss->rate);
    } else if (rss->verdict == VERDICT_UNKNOWN && process->rss_change > 0) {
        say(draft,
            "No site is growing steadily, but resident memory has risen by %s; watch for longer",
            units_size((uint64_t)process->rss_change, 0).text);
    } else {
        say(draft, "Nothing is growing: no site or category kept rising in the %s watched",
            units_time(process->watched_seconds).text);
        if (!process_has_calls_traced(process) && !process_is_kernel(process))
            say(draft, "; but malloc is not traced, so a leak that only fills free heap would not "
                       "show");
    }
    return true;
}

char *conclusion_of(const struct process_snapshot *process, const struct findings *findings)
{
    /* The first that applies has the word. */
    static bool (*const concluders[])(struct draft *) = {
        conclude_killed,        conclude_leak,  conclude_warm_up,   conclude_rising_category,
        conclude_fragmentation, conclude_ended, conclude_too_early, conclude_trickle,
        conclude_unsettled,     conclude_quiet,
    };
    g_autoptr(GArray) causes = causes_of(process);
    struct draft draft = {g_string_new(NULL), process, findings, causes, NULL, 0};
    if (causes->len)
        draft.leak = &g_array_index(causes, struct cause, 0).sum.site;
    for (guint i = 0; i < process->sites->len; i++)
        draft.leak_rate += site_resident_rate(site_at(process, i));
    for (size_t i = 0; i < G_N_ELEMENTS(concluders); i++)
        if (concluders[i](&draft))
            break;
    g_string_append_c(draft.text, '.');
    return g_string_free(draft.text, FALSE);
}
