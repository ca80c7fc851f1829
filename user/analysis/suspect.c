#include "analysis/suspect.h"

#include "base/units.h"

/* Above what the kernel's counters lag by, and what our own breakpoints add. */
#define LEAST_RISE MB
/* Growth that outlasts level minimal by this long is worth probes in the allocator. */
#define MINIMAL_SECONDS 5
/* Letting go loses the sites, so a pause must be long beside the growth that came before it. */
#define LEAST_PAUSE_SECONDS 10
#define MOST_PAUSE_SECONDS 600
/* A newcomer takes a suspect's place if it grows this much faster, once that has had its turn. */
#define FASTER 2
#define TURN_SECONDS 30

static bool is_growing(const struct suspect *suspect)
{
    return suspect->trend.verdict == VERDICT_GROWING;
}

void suspect_record(struct suspect *suspect, double now, uint64_t rss_bytes)
{
    if (!suspect->calendar.count) {
        suspect->first_reading = now;
        suspect->first_rss = rss_bytes;
    }
    calendar_step(&suspect->calendar, now - suspect->first_reading);
    series_record(&suspect->series, &suspect->calendar, (double)rss_bytes);
    suspect->trend = trend_of(&suspect->calendar, &suspect->series, LEAST_RISE);
    if (is_growing(suspect)) {
        suspect->pace = suspect->trend.rate;
        suspect->window = suspect->trend.window;
    }
    if (is_growing(suspect) || rss_bytes >= suspect->height + LEAST_RISE) {
        suspect->grew_at = now;
        suspect->height = rss_bytes;
    }
}

static bool has_settled(const struct suspect *suspect, double now)
{
    return now - suspect->grew_at >
           CLAMP(suspect->window / 2, LEAST_PAUSE_SECONDS, MOST_PAUSE_SECONDS);
}

static void set_stage(struct suspect *suspect, enum stage stage, double now)
{
    suspect->stage = stage;
    suspect->staged_at = now;
}

static int fastest_first(const void *left, const void *right)
{
    const struct suspect *const *a = left, *const *b = right;
    return ((*a)->pace < (*b)->pace) - ((*a)->pace > (*b)->pace);
}

static bool make_room(GPtrArray *traced, const struct suspect *newcomer, double now)
{
    for (guint i = traced->len; i-- > 0;) {
        struct suspect *suspect = traced->pdata[i];
        if (now - suspect->staged_at >= TURN_SECONDS && newcomer->pace > FASTER * suspect->pace) {
            set_stage(g_ptr_array_remove_index(traced, i), STAGE_WATCHED, now);
            return true;
        }
    }
    return false;
}

void suspects_review(const GPtrArray *suspects, unsigned places, double now)
{
    g_autoptr(GPtrArray) traced = g_ptr_array_new();
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (guint i = 0; i < suspects->len; i++) {
        struct suspect *suspect = suspects->pdata[i];
        if (suspect->stage != STAGE_WATCHED && (suspect->barred || has_settled(suspect, now)))
            set_stage(suspect, STAGE_WATCHED, now);
        if (suspect->stage == STAGE_MINIMAL && is_growing(suspect) &&
            now - suspect->staged_at >= MINIMAL_SECONDS)
            set_stage(suspect, STAGE_FULL, now);
        if (suspect->stage != STAGE_WATCHED)
            g_ptr_array_add(traced, suspect);
        else if (is_growing(suspect) && !suspect->barred)
            g_ptr_array_add(waiting, suspect);
    }
    g_ptr_array_sort(traced, fastest_first);
    g_ptr_array_sort(waiting, fastest_first);
    for (guint i = 0; i < waiting->len; i++) {
        struct suspect *newcomer = waiting->pdata[i];
        if (traced->len >= places && !make_room(traced, newcomer, now))
            break;
        set_stage(newcomer, STAGE_MINIMAL, now);
        g_ptr_array_add(traced, newcomer);
    }
}
