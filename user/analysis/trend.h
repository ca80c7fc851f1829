/* Whether a figure keeps growing. docs/reports.md gives the rules and how they fare. */
#pragma once

#include "analysis/series.h"
#include "snapshot/snapshot.h"

/* Nothing is judged sooner. */
#define TREND_LEAST_SECONDS 4
/* kfree_rcu() gathers blocks for up to five seconds, and meanwhile they pile up as a leak would. */
#define TREND_LEAST_KERNEL_SECONDS 12

struct trend {
    enum verdict verdict;
    double rate;   /* per second; 0 unless it is growing */
    double window; /* the last so many seconds, over which it grew */
};

/* A rise of less than least_rise is no growth. */
struct trend trend_of(const struct calendar *calendar, const struct series *series,
                      double least_rise);

/* Where readings are too few, the ages of its live blocks stand in for them. Growth that lost
 * events could explain is not called growth. */
struct trend trend_of_site(const struct calendar *calendar, const struct series *series,
                           const struct site *site);
