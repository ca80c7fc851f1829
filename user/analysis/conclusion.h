/* The one sentence that a report leads to. */
#pragma once

#include "analysis/trend.h"

/* What history knows of a process beyond its sites' verdicts. */
struct findings {
    double seconds; /* since the first reading */
    struct trend rss;
    const struct category *rising; /* the category whose resident bytes grow fastest, or NULL */
    double rising_rate;
};

/* The sites must have their verdicts, and be in rank order. Returns a new string. */
char *conclusion_of(const struct process_snapshot *process, const struct findings *findings);
