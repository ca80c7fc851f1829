#include "analysis/history.h"

#include "analysis/conclusion.h"
#include "analysis/rank.h"
#include "base/units.h"
#include "snapshot/naming.h"

/* Resident figures move by whole pages, and for many reasons. */
#define LEAST_RESIDENT_RISE (256.0 * KB)

/* The past of a site's live bytes, or of a category's resident ones. */
struct track {
    struct series series;
    uint64_t first_resident;
    double next; /* the value to record; 0 for one that the snapshot lacks */
    double window;
    double turnover; /* of a category: what its sites gain a second in place of older blocks */
};

struct history {
    struct calendar calendar;
    GHashTable *sites;      /* from an id to its track, once it has had something live */
    GHashTable *confirmed;  /* the same for a kernel site's bytes that were not in doubt */
    GHashTable *categories; /* from a name to its track */
    struct track rss;
    struct series unknown_frees;
};

struct history *history_new(void)
{
    struct history *history = g_new0(struct history, 1);
    history->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    history->confirmed = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    history->categories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return history;
}

void history_free(struct history *history)
{
    g_hash_table_unref(history->sites);
    g_hash_table_unref(history->confirmed);
    g_hash_table_unref(history->categories);
    g_free(history);
}

static struct track *track_of_site(GHashTable *tracks, const struct site *site)
{
    struct track *track = g_hash_table_lookup(tracks, GUINT_TO_POINTER(site->id));
    if (!track && site->live_bytes)
        g_hash_table_insert(tracks, GUINT_TO_POINTER(site->id), track = g_new0(struct track, 1));
    return track;
}

/* Notes the next value, and returns the change in resident bytes. */
static int64_t track_update(const struct history *history, struct track *track, uint64_t value,
                            uint64_t resident)
{
    if (history->calendar.count == 1)
        track->first_resident = resident;
    track->next = (double)(int64_t)value;
    track->turnover = 0;
    return (int64_t)(resident - track->first_resident);
}

static void track_record(G_GNUC_UNUSED void *key, void *value, void *calendar)
{
    struct track *track = value;
    series_record(&track->series, calendar, track->next);
    track->next = 0;
}

static void record_sites(struct history *history, GArray *sites)
{
    for (guint i = 0; i < sites->len; i++) {
        struct site *site = &g_array_index(sites, struct site, i);
        struct track *track = track_of_site(history->sites, site);
        if (track)
            site->resident_change =
                track_update(history, track, site->live_bytes, site->usage.resident);
        if (track && site->kind == SITE_KERNEL)
            track_of_site(history->confirmed, site)->next =
                (double)minus_or_zero(site->live_bytes, site->doubtful_bytes);
    }
    g_hash_table_foreach(history->sites, track_record, &history->calendar);
    g_hash_table_foreach(history->confirmed, track_record, &history->calendar);
}

/* Memory that turns out to be heap has not changed, so it stays on its first track. */
static struct usage as_first_placed(const struct process_snapshot *process,
                                    const struct category *category)
{
    struct usage usage = category->usage;
    if (g_str_equal(category->name, CATEGORY_UNTRACED_HEAP))
        usage.resident -= process->heap.recognised;
    else if (g_str_equal(category->name, CATEGORY_ANONYMOUS))
        usage.resident += process->heap.recognised;
    return usage;
}

static void record_categories(struct history *history, struct process_snapshot *process)
{
    GArray *categories = process->categories;
    for (guint i = 0; i < categories->len; i++) {
        struct category *category = &g_array_index(categories, struct category, i);
        struct usage usage = as_first_placed(process, category);
        struct track *track = g_hash_table_lookup(history->categories, category->name);
        if (!track)
            g_hash_table_insert(history->categories, g_strdup(category->name),
                                track = g_new0(struct track, 1));
        category->resident_change =
            track_update(history, track, usage.resident + usage.swap, usage.resident);
    }
    g_hash_table_foreach(history->categories, track_record, &history->calendar);
}

static void record(struct history *history, struct process_snapshot *process)
{
    struct calendar *calendar = &history->calendar;
    /* A new program starts from nothing, which zeroed series already say. */
    if (process->from_start && !calendar->count)
        calendar_step(calendar, 0);
    calendar_step(calendar, process->watched_seconds);
    record_sites(history, process->sites);
    record_categories(history, process);
    process->rss_change = track_update(
        history, &history->rss, process->rss_bytes + process->swap_bytes, process->rss_bytes);
    track_record(NULL, &history->rss, calendar);

    series_record(&history->unknown_frees, calendar, (double)process->statistics.unknown_frees);
}

/* Per second, over the last so many seconds. */
static double pace_of(const struct history *history, const struct series *series, double window)
{
    const struct calendar *calendar = &history->calendar;
    unsigned last = calendar->count - 1;
    double before = calendar_interpolate(calendar, series->value, calendar->seconds[last] - window);
    return (series->value[last] - before) / window;
}

/* A cache that was full before the attach swaps blocks that we never saw for ones that we do, and
 * its site rises as a leak would. But Untraced Heap falls meanwhile, and unseen blocks are freed.
 * Both are shared out among the rising sites, fastest first; a site that they cover is steady. */
static void excuse_turnover(const struct history *history, struct process_snapshot *process)
{
    const struct track *untraced = g_hash_table_lookup(history->categories, CATEGORY_UNTRACED_HEAP);
    const struct site *fastest = NULL;
    double bytes_taken = 0, blocks_taken = 0;
    for (guint i = 0; untraced && i < process->sites->len; i++) {
        struct site *site = &g_array_index(process->sites, struct site, i);
        if (site->verdict != VERDICT_GROWING || site->kind != SITE_MALLOC || site->pooled)
            continue;
        const struct track *track = track_of_site(history->sites, site);
        double fall = -pace_of(history, &untraced->series, track->window);
        double frees = pace_of(history, &history->unknown_frees, track->window);
        double rise = pace_of(history, &track->series, track->window) / (double)site->live_bytes;
        double bytes = rise * (double)site->usage.resident,
               blocks = rise * (double)site->live_count;
        /* The fall is known less exactly than the count of frees, which sampling does not see. */
        if (1.1 * fall - bytes_taken < 0.7 * bytes ||
            (!process->sample_bytes && frees - blocks_taken < 0.7 * blocks))
            continue;
        bytes_taken += bytes;
        blocks_taken += blocks;
        struct track *category = g_hash_table_lookup(history->categories, site->category);
        if (category)
            category->turnover += bytes;
        site->verdict = VERDICT_STEADY;
        site->growth_bytes_per_second = 0;
        fastest = fastest ? fastest : site;
    }
    g_autofree char *name = fastest ? site_describe(fastest) : NULL;
    if (name)
        process_snapshot_note(
            process, "%s rises only as fast as older blocks are freed, which is turnover.", name);
}

/* Objects that wait to be freed in bulk enlarge their cache once. That would vouch for as many
 * bytes of a site's rise for ever, so the part that the cache confirms must be growing too. */
static bool is_confirmed(const struct history *history, const struct site *site)
{
    struct site sure = *site;
    sure.doubtful_bytes = 0;
    const struct series *series = &track_of_site(history->confirmed, site)->series;
    return trend_of_site(&history->calendar, series, &sure).verdict == VERDICT_GROWING;
}

static void judge_sites(struct history *history, struct process_snapshot *process)
{
    static const struct series never_live;
    for (guint i = 0; i < process->sites->len; i++) {
        struct site *site = &g_array_index(process->sites, struct site, i);
        struct track *track = track_of_site(history->sites, site);
        struct trend trend = {VERDICT_UNKNOWN, 0, 0};
        if (!site_is_frozen(process, site))
            trend = trend_of_site(&history->calendar, track ? &track->series : &never_live, site);
        if (trend.verdict == VERDICT_GROWING && site->kind == SITE_KERNEL &&
            !is_confirmed(history, site))
            trend = (struct trend){VERDICT_UNKNOWN, 0, 0};
        site->verdict = trend.verdict;
        site->growth_bytes_per_second = trend.rate;
        if (track)
            track->window = trend.window;
    }
    rank_sites(process);
    if (!process->from_start) {
        excuse_turnover(history, process);
        rank_sites(process);
    }
}

static struct findings find(const struct history *history, const struct process_snapshot *process)
{
    const struct calendar *calendar = &history->calendar;
    struct findings findings = {
        .seconds = process->watched_seconds - calendar->seconds[0],
        .rss = trend_of(calendar, &history->rss.series, LEAST_RESIDENT_RISE),
    };
    if (process_is_kernel(process) && findings.seconds < TREND_LEAST_KERNEL_SECONDS)
        return findings;
    /* Unless the whole grows, bytes are only moving from one category to another. */
    for (guint i = 0; findings.rss.verdict == VERDICT_GROWING && i < process->categories->len;
         i++) {
        const struct category *category = &g_array_index(process->categories, struct category, i);
        const struct track *track = g_hash_table_lookup(history->categories, category->name);
        double rate =
            trend_of(calendar, &track->series, LEAST_RESIDENT_RISE).rate - track->turnover;
        if (!category->estimated && rate > MAX(findings.rising_rate, findings.rss.rate / 4)) {
            findings.rising = category;
            findings.rising_rate = rate;
        }
    }
    return findings;
}

void history_complete(struct history *history, struct process_snapshot *process)
{
    record(history, process);
    judge_sites(history, process);
    struct findings findings = find(history, process);
    g_autofree char *conclusion = conclusion_of(process, &findings);
    process->conclusion = process_snapshot_string(process, conclusion);
}
