#include "analysis/trend.h"

#include "base/sampling.h"

#include <math.h>

#define QUARTERS 4
#define LEAST_SITE_RISE 1024
#define LEAST_RELATIVE_RISE 1e-4 /* well above what a float loses */
#define LEAST_RECENT_SECONDS 60
#define UNSETTLED_SECONDS 600

struct curve {
    const struct calendar *calendar;
    const struct series *series;
    double start, end;
    double least_rise;
};

enum shape {
    SHAPE_OTHER,
    SHAPE_LEVELLING,
    SHAPE_RISING,
};

static double floor_at(const struct curve *curve, double seconds)
{
    return calendar_interpolate(curve->calendar, curve->series->floor, seconds);
}

/* Across a wide gap between readings, one step would look like a slope. */
static bool is_well_sampled(const struct curve *curve, double window)
{
    const double *seconds = curve->calendar->seconds;
    for (unsigned i = 1; i < curve->calendar->count; i++)
        if (seconds[i] - MAX(seconds[i - 1], curve->end - window) > 0.501 * window)
            return false;
    return true;
}

static double highest_until(const struct curve *curve, double seconds)
{
    double highest = 0;
    for (unsigned i = 0; i < curve->calendar->count && curve->calendar->seconds[i] <= seconds; i++)
        highest = MAX(highest, curve->series->value[i]);
    return highest;
}

static double deepest_fall_since(const struct curve *curve, double seconds)
{
    double deepest = 0;
    for (unsigned i = 0; i < curve->calendar->count; i++)
        if (curve->calendar->seconds[i] >= seconds)
            deepest = MAX(deepest, curve->series->value[i] - curve->series->floor[i]);
    return deepest;
}

/* The last quarter ends on a reading that has had no time to fall, so it gets that much leeway. */
static bool is_slowing(const double *rises, double deepest_fall)
{
    const double ratio = 0.85;
    return rises[1] < ratio * rises[0] && rises[2] < ratio * rises[1] &&
           rises[3] - deepest_fall < ratio * rises[2];
}

/* Rising means that the floor rose in each quarter of the window, at a like pace, and by more
 * than the figure ever fell. The pace leaves out the best and the worst quarter. */
static enum shape shape_of(const struct curve *curve, double window, double *rate)
{
    double from = curve->end - window, step = window / QUARTERS;
    double rises[QUARTERS], sum = 0, least = INFINITY, most = 0;
    for (int i = 0; i < QUARTERS; i++) {
        rises[i] = floor_at(curve, from + (i + 1) * step) - floor_at(curve, from + i * step);
        sum += rises[i];
        least = MIN(least, rises[i]);
        most = MAX(most, rises[i]);
    }
    double typical = (sum - least - most) / (QUARTERS - 2);
    double deepest_fall = deepest_fall_since(curve, from);
    *rate = typical / step;
    if (QUARTERS * typical < MAX(curve->least_rise, 2 * deepest_fall) || least < 0.3 * typical ||
        !is_well_sampled(curve, window))
        return SHAPE_OTHER;
    return is_slowing(rises, deepest_fall) ? SHAPE_LEVELLING : SHAPE_RISING;
}

/* The rising edge of a sawtooth is as straight as a leak, but stays under the earlier peaks. */
static bool breaks_new_ground(const struct curve *curve, double window)
{
    return floor_at(curve, curve->end - window / 2) > highest_until(curve, curve->end - window);
}

/* Any smooth curve is straight if seen closely enough, also one that is levelling off. */
static bool has_sped_up(const struct curve *curve, double window, double rate)
{
    double from = curve->start + (curve->end - curve->start) / 4, to = curve->end - window;
    return rate * (to - from) > 1.5 * (floor_at(curve, to) - floor_at(curve, from));
}

static struct trend find_growth(const struct curve *curve)
{
    double span = curve->end - curve->start, rate;
    /* The last half goes first: it is clear of start-up, and knows best whether growth goes on. */
    enum shape lately = shape_of(curve, span / 2, &rate);
    if (lately == SHAPE_RISING && span / 2 >= TREND_LEAST_SECONDS &&
        breaks_new_ground(curve, span / 2))
        return (struct trend){VERDICT_GROWING, rate, span / 2};
    if (lately != SHAPE_LEVELLING && shape_of(curve, span, &rate) == SHAPE_RISING)
        return (struct trend){VERDICT_GROWING, rate, span};
    if (lately != SHAPE_LEVELLING && span * 0.75 >= TREND_LEAST_SECONDS &&
        shape_of(curve, span * 0.75, &rate) == SHAPE_RISING)
        return (struct trend){VERDICT_GROWING, rate, span * 0.75};

    for (int halvings = 2; ldexp(span, -halvings) >= LEAST_RECENT_SECONDS; halvings++) {
        double window = ldexp(span, -halvings);
        if (shape_of(curve, window, &rate) == SHAPE_RISING && breaks_new_ground(curve, window) &&
            has_sped_up(curve, window, rate))
            return (struct trend){VERDICT_GROWING, rate, window};
    }
    return (struct trend){VERDICT_STEADY, 0, 0};
}

/* It has just reached a clearly new height, and could go either way. */
static bool is_unsettled(const struct curve *curve)
{
    double lately = MIN((curve->end - curve->start) / 4, UNSETTLED_SECONDS);
    double before =
        MAX(highest_until(curve, curve->end - lately), floor_at(curve, curve->end - lately));
    return floor_at(curve, curve->end) > before + MAX(curve->least_rise, before / 20);
}

/* It has now stood still for far longer than it ever did while it grew. */
static bool has_stalled(const struct curve *curve, double window)
{
    double pause = curve->end - curve->series->last_rise;
    return pause > 4 * curve->series->longest_pause && pause > window / 20;
}

static struct curve curve_of(const struct calendar *calendar, const struct series *series,
                             double least_rise)
{
    unsigned last = calendar->count - 1;
    return (struct curve){calendar, series, calendar->seconds[0], calendar->seconds[last],
                          MAX(least_rise, series->value[last] * LEAST_RELATIVE_RISE)};
}

struct trend trend_of(const struct calendar *calendar, const struct series *series,
                      double least_rise)
{
    struct curve curve = curve_of(calendar, series, least_rise);
    if (curve.end - curve.start < TREND_LEAST_SECONDS)
        return (struct trend){VERDICT_UNKNOWN, 0, 0};
    if (series->floor[calendar->count - 1] - series->floor[0] < curve.least_rise)
        return (struct trend){VERDICT_STEADY, 0, 0};

    struct trend trend = find_growth(&curve);
    if (trend.verdict == VERDICT_GROWING && has_stalled(&curve, trend.window))
        return (struct trend){VERDICT_UNKNOWN, 0, 0};
    if (trend.verdict != VERDICT_GROWING &&
        (is_unsettled(&curve) || !is_well_sampled(&curve, curve.end - curve.start)))
        trend.verdict = VERDICT_UNKNOWN;
    return trend;
}

/* The bytes that were live at a time and still are: a floor that needs no readings. */
static void series_from_ages(const uint64_t *bytes_by_age, double start, double end,
                             struct calendar *calendar, struct series *series)
{
    uint64_t older = 0;
    calendar_step(calendar, start);
    series_record(series, calendar, 0);
    for (int bucket = AGE_BUCKETS - 1; bucket >= 0; bucket--) {
        double born_before = bucket ? end - ldexp(1, bucket - 1) : end;
        older += bytes_by_age[bucket];
        if (born_before > start) {
            calendar_step(calendar, born_before);
            series_record(series, calendar, (double)older);
        }
    }
}

/* A buffer that doubles whenever it is full grows in ever rarer steps, never in every quarter. */
static bool keeps_doubling(const struct curve *curve)
{
    double span = curve->end - curve->start;
    for (int halvings = 0; halvings < 3; halvings++) {
        double later = floor_at(curve, curve->start + ldexp(span, -halvings));
        double earlier = floor_at(curve, curve->start + ldexp(span, -halvings - 1));
        if (earlier < curve->least_rise || later < 1.25 * earlier)
            return false;
    }
    return span >= 8 * TREND_LEAST_SECONDS &&
           curve->calendar->seconds[2] <= curve->start + span / 4 &&
           deepest_fall_since(curve, curve->start) == 0;
}

/* Whatever was live at the last loss may be long gone, so only what lies above it counts. */
static struct trend beyond_doubt(const struct calendar *calendar, const struct series *series,
                                 const struct site *site)
{
    float doubtful = (float)site->doubtful_bytes;
    struct series sure = *series;
    for (unsigned i = 0; i < calendar->count; i++) {
        sure.value[i] = MAX(series->value[i], doubtful);
        sure.floor[i] = MAX(series->floor[i], doubtful);
    }
    struct trend trend = trend_of(calendar, &sure, LEAST_SITE_RISE);
    /* Samples come and go by chance, even where the site stands still. */
    double noise = G_SQRT2 * (double)sampling_margin(site->live_bytes, site->live_variance);
    if (trend.verdict == VERDICT_GROWING && trend.rate * trend.window < noise)
        trend = (struct trend){VERDICT_UNKNOWN, 0, 0};
    if (trend.verdict == VERDICT_STEADY && doubtful >= LEAST_SITE_RISE &&
        trend_of(calendar, series, LEAST_SITE_RISE).verdict != VERDICT_STEADY)
        trend.verdict = VERDICT_UNKNOWN;
    return trend;
}

struct trend trend_of_site(const struct calendar *calendar, const struct series *series,
                           const struct site *site)
{
    struct curve curve = curve_of(calendar, series, LEAST_SITE_RISE);
    double span = curve.end - curve.start;
    if (site->kind == SITE_KERNEL && span < TREND_LEAST_KERNEL_SECONDS)
        return (struct trend){VERDICT_UNKNOWN, 0, 0};
    if (site->live_bytes < LEAST_SITE_RISE)
        return trend_of(calendar, series, LEAST_SITE_RISE);

    if (site->bytes_by_age && span >= TREND_LEAST_SECONDS &&
        !is_well_sampled(&curve, span * 0.75)) {
        struct calendar births = {0};
        struct series survivors = {0};
        series_from_ages(site->bytes_by_age, curve.start, curve.end, &births, &survivors);
        return beyond_doubt(&births, &survivors, site);
    }
    if (site->live_count <= 2 && !site->doubtful_bytes && calendar->count > 2 &&
        keeps_doubling(&curve))
        return (struct trend){VERDICT_GROWING, (double)site->live_bytes / span, span};
    return beyond_doubt(calendar, series, site);
}
