#include "tracer/scout.h"

#include "analysis/suspect.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/scope_snapshot.h"

/* A look at a process takes about 10 µs, so this pace keeps scans to a quarter of a percent. */
#define PERIOD_MS_PER_LOOK 4
#define LEAST_PERIOD_MS 100
#define MOST_PERIOD_MS 10000
#define READING_SECONDS 1.0
/* Most processes are gone sooner, and placing probes delays every user of the same library. */
#define LEAST_AGE_MS 100
/* A refusal may pass, as when a container's runtime has yet to exec the application. */
#define MOST_RETRY_SECONDS 60

struct dossier {
    struct suspect suspect;
    enum stage applied; /* on the roster */
    int64_t first_seen_ms;
    char *refusal;
    double first_refusal, next_try;
};

struct scout {
    const struct config *config;
    struct scope *scope;
    struct roster *roster;
    struct event *timer;
    double next_reading;
};

static double seconds_now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

static struct dossier *dossier_new(void)
{
    struct dossier *dossier = g_new0(struct dossier, 1);
    dossier->first_seen_ms = g_get_real_time() / 1000;
    return dossier;
}

static void on_leave(struct member *member, void *context)
{
    struct scout *scout = context;
    g_autofree struct dossier *dossier = member->data;
    if (dossier->applied != STAGE_WATCHED)
        roster_dismiss(scout->roster, member->pid);
    g_free(dossier->refusal);
}

static bool enlist(struct scout *scout, const struct member *member, enum level level,
                   GError **error)
{
    g_autoptr(Target) target = target_open(member->pid, error);
    struct sighting sighting;
    if (!target)
        return false;
    /* The pid may have passed to a process outside the scope since the scan. */
    if (!sighting_take(member->pid, &sighting) || sighting.start_ms != member->sighting.start_ms)
        return fail(error, "cannot trace pid %d: it has exited", member->pid);
    return roster_enlist(scout->roster, target, level, error);
}

static void refuse(struct dossier *dossier, const GError *error, double now)
{
    if (!dossier->refusal)
        dossier->first_refusal = now;
    g_free(dossier->refusal);
    dossier->refusal = g_strdup(error->message);
    dossier->next_try = now + MIN(now - dossier->first_refusal, MOST_RETRY_SECONDS);
}

/* A program with no allocator, such as one in Go, shows the most at level minimal. */
static void promote(struct scout *scout, pid_t pid)
{
    const struct process *process = roster_find(scout->roster, pid);
    if (process && process_check_allocator(process, NULL))
        roster_set_level(scout->roster, pid, roster_level(scout->roster), NULL);
}

static void apply(struct scout *scout, const struct member *member, enum stage stage, double now)
{
    struct dossier *dossier = member->data;
    enum level level = stage == STAGE_MINIMAL ? LEVEL_MINIMAL : roster_level(scout->roster);
    g_autoptr(GError) error = NULL;
    if (stage == dossier->applied)
        return;
    if (stage == STAGE_WATCHED) {
        roster_dismiss(scout->roster, member->pid);
    } else if (dossier->applied != STAGE_WATCHED) {
        promote(scout, member->pid);
    } else if (member->absent || now < dossier->next_try) {
        return;
    } else if (!enlist(scout, member, level, &error)) {
        refuse(dossier, error, now);
        return;
    }
    g_clear_pointer(&dossier->refusal, g_free);
    dossier->applied = stage;
}

static void take_readings(struct scout *scout, const GPtrArray *members, double now)
{
    bool due = now >= scout->next_reading;
    g_autoptr(GPtrArray) suspects = g_ptr_array_sized_new(members->len);
    for (guint i = 0; i < members->len; i++) {
        struct member *member = members->pdata[i];
        if (!member->data)
            member->data = dossier_new();
        struct dossier *dossier = member->data;
        if (!member->absent && (due || !dossier->suspect.calendar.count))
            suspect_record(&dossier->suspect, now, member->sighting.rss_bytes);
        dossier->suspect.barred = now < dossier->next_try;
        g_ptr_array_add(suspects, &dossier->suspect);
    }
    if (due && scout->config->suspects)
        suspects_review(suspects, scout->config->suspects, now);
    if (due)
        scout->next_reading = now + READING_SECONDS - LEAST_PERIOD_MS / 2000.0;
}

static void look(struct scout *scout, uint64_t least_age_ms)
{
    bool hunting = scout->config->suspects;
    uint64_t period_ms = (uint64_t)scope_scan(scout->scope) * PERIOD_MS_PER_LOOK;
    period_ms = CLAMP(period_ms, hunting ? (uint64_t)(READING_SECONDS * 1000) : LEAST_PERIOD_MS,
                      MOST_PERIOD_MS);
    const GPtrArray *members = scope_members(scout->scope);
    double now = seconds_now();
    take_readings(scout, members, now);
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = members->pdata[i];
        const struct dossier *dossier = member->data;
        if (member->age_ms >= least_age_ms)
            apply(scout, member, hunting ? dossier->suspect.stage : STAGE_FULL, now);
        /* If it has left the scope, it must not keep its probes for long. */
        if (member->absent && dossier->applied != STAGE_WATCHED)
            period_ms = LEAST_PERIOD_MS;
    }
    struct timeval period = {(time_t)(period_ms / 1000), (suseconds_t)(period_ms % 1000 * 1000)};
    evtimer_add(scout->timer, &period);
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct scout *scout = data;
    if (!roster_has_stopped(scout->roster))
        look(scout, LEAST_AGE_MS);
}

static struct scope_snapshot *describe(void *context)
{
    const struct scout *scout = context;
    struct scope_snapshot *scope = scope_snapshot_new();
    scope->title = scope_snapshot_string(scope, scope_title(scout->scope));
    scope->directory = scope_snapshot_string(scope, scope_directory(scout->scope));
    scope->gone = scope_is_gone(scout->scope);
    scope->hunting = scout->config->suspects;
    const GPtrArray *members = scope_members(scout->scope);
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = members->pdata[i];
        const struct dossier *dossier = member->data;
        const struct suspect *suspect = &dossier->suspect;
        struct watched_process row = {
            .pid = member->pid,
            .inner_pid = member->identity.inner_pid,
            .name = scope_snapshot_string(scope, member->sighting.name),
            .cgroup = scope_snapshot_string(scope, member->identity.cgroup),
            .container = scope_snapshot_string(scope, member->identity.container),
            .first_seen_ms = dossier->first_seen_ms,
            .rss_bytes = member->sighting.rss_bytes,
            .rss_change = (int64_t)(member->sighting.rss_bytes - suspect->first_rss),
            .verdict = suspect->trend.verdict,
            .growth_bytes_per_second = suspect->trend.rate,
            .refusal = scope_snapshot_string(scope, dossier->refusal),
        };
        if (!member->absent)
            g_array_append_val(scope->watched, row);
    }
    return scope;
}

struct scout *scout_new(const struct config *config, GError **error)
{
    g_autofree struct scout *scout = g_new0(struct scout, 1);
    scout->config = config;
    scout->scope = scope_open(&config->scope, on_leave, scout, error);
    return scout->scope ? g_steal_pointer(&scout) : NULL;
}

void scout_start(struct scout *scout, struct event_base *loop, struct roster *roster,
                 struct reporter *reporter)
{
    reporter_set_scope(reporter, describe, scout);
    scout->roster = roster;
    scout->timer = evtimer_new(loop, on_timer, scout);
    look(scout, 0);
}

void scout_free(struct scout *scout)
{
    g_clear_pointer(&scout->timer, event_free);
    scope_free(scout->scope);
    g_free(scout);
}

void scout_announce(const struct scout *scout)
{
    const struct config *config = scout->config;
    const char *title = scope_title(scout->scope), *level = level_name(config->level);
    guint count = scope_members(scout->scope)->len;
    const char *narrowed = config->scope.comms->len || config->scope.uids->len ? "chosen " : "";
    if (config->suspects) {
        text_message("Tracing the %sprocesses that keep growing in %s, %u at a time, up to level "
                     "%s; watching %s now. Ctrl-C ends with a last report.",
                     narrowed, title, config->suspects, level, units_count(count).text);
        return;
    }
    if (config->scope.kind == SCOPE_HOST && config->level != LEVEL_MINIMAL && !*narrowed)
        text_message("nmt-bpf: every malloc and free on this host now costs microseconds, so busy "
                     "programs may run several times slower; without --level, only those that "
                     "keep growing are probed");
    text_message("Tracing every %sprocess in %s at level %s; %s now. Ctrl-C ends with a last "
                 "report.",
                 narrowed, title, level, count ? units_count(count).text : "none");
}
