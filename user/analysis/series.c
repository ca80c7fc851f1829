#include "analysis/series.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* The reading whose loss leaves the smallest gap for its age. */
static unsigned least_missed(const struct calendar *calendar, double now)
{
    const double *seconds = calendar->seconds;
    unsigned best = 1;
    double least = INFINITY;
    for (unsigned i = 1; i + 1 < calendar->count; i++) {
        double gap = (seconds[i + 1] - seconds[i - 1]) / (now - seconds[i - 1] + 1);
        if (gap < least) {
            least = gap;
            best = i;
        }
    }
    return best;
}

static void close_gap(void *points, size_t size, unsigned position)
{
    char *gap = (char *)points + position * size;
    memmove(gap, gap + size, (SERIES_POINTS - 1 - position) * size);
}

void calendar_step(struct calendar *calendar, double seconds)
{
    calendar->dropped = calendar->count == SERIES_POINTS ? least_missed(calendar, seconds) : 0;
    if (calendar->dropped)
        close_gap(calendar->seconds, sizeof(double), calendar->dropped);
    else
        calendar->count++;
    calendar->seconds[calendar->count - 1] = seconds;
}

void series_record(struct series *series, const struct calendar *calendar, double value)
{
    if (calendar->dropped) {
        close_gap(series->value, sizeof(float), calendar->dropped);
        close_gap(series->floor, sizeof(float), calendar->dropped);
    }
    unsigned last = calendar->count - 1;
    if (last > 0 && (float)value > series->value[last - 1]) {
        float now = (float)calendar->seconds[last];
        if (series->last_rise > 0)
            series->longest_pause = MAX(series->longest_pause, now - series->last_rise);
        series->last_rise = now;
    }
    series->value[last] = series->floor[last] = (float)value;
    for (unsigned i = last; i > 0 && series->floor[i - 1] > series->floor[last]; i--)
        series->floor[i - 1] = series->floor[last];
}

double calendar_interpolate(const struct calendar *calendar, const float *points, double seconds)
{
    unsigned i = calendar->count - 1;
    if (seconds >= calendar->seconds[i])
        return points[i];
    while (i > 0 && calendar->seconds[i - 1] > seconds)
        i--;
    if (i == 0)
        return points[0];
    double from = calendar->seconds[i - 1], to = calendar->seconds[i];
    return points[i - 1] + (points[i] - points[i - 1]) * (seconds - from) / (to - from);
}
