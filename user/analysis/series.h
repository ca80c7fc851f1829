/* One figure over time, in a fixed amount of memory. The series of a process share one calendar of
 * readings, which thins out with age: recent ones stay close together, and the first always stays.
 *
 * Beside each reading a series keeps its floor: the lowest that the figure has been since. A leak
 * is a floor that keeps rising, whatever comes and goes above it. */
#pragma once

#include <stdbool.h>

#define SERIES_POINTS 48

struct calendar {
    unsigned count;
    unsigned dropped; /* the position that the last step gave up, or 0 */
    double seconds[SERIES_POINTS];
};

/* Zeroed, it says that the figure was 0 at every reading so far. */
struct series {
    float value[SERIES_POINTS], floor[SERIES_POINTS];
    float last_rise;     /* when it was last seen to rise; 0 if never */
    float longest_pause; /* between two rises */
};

/* After each step of the calendar, each of its series must record exactly one value. */
void calendar_step(struct calendar *calendar, double seconds);
void series_record(struct series *series, const struct calendar *calendar, double value);

/* One of a series's two arrays at any time, by a straight line between the nearest readings. */
double calendar_interpolate(const struct calendar *calendar, const float *points, double seconds);
