/* Sizes and times, as people type and read them. A KB is 1,024 bytes, as in jcmd and /proc. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define KB UINT64_C(1024)
#define MB (1024 * KB)
#define GB (1024 * MB)

/* Each fails with an ERROR_USAGE. Letter case does not matter, and fractions are allowed. */
bool units_parse_size(const char *text, uint64_t *bytes, GError **error);
/* A bare number counts in units of bare_ms. */
bool units_parse_time(const char *text, uint64_t bare_ms, uint64_t *ms, GError **error);
/* "5", "0.5%"; above 0. */
bool units_parse_percent(const char *text, double *percent, GError **error);
/* "B", "KB", "MB" or "GB", into bytes per unit. */
bool units_parse_scale(const char *text, uint64_t *scale, GError **error);

/* Returned by value, so that units_size(n, 0).text can stand in a call to printf. */
struct figure {
    char text[40];
};

/* "11 MB", or "4.0 GB". A scale of 0 picks the unit that reads best. */
struct figure units_size(uint64_t bytes, uint64_t scale);
/* "+11 MB", "-3 KB" */
struct figure units_change(int64_t bytes, uint64_t scale);
/* "15 MB/min", or per hour if that is too slow to read */
struct figure units_rate(double bytes_per_second);
/* "0.4s", "45s", "12m 5s", "3h 20m", "9d 4h" */
struct figure units_time(double seconds);
/* Beyond this the process's own share of its time is less than the error of the estimate. */
#define MAX_SLOWDOWN_PERCENT 400
/* "under 0.1%", "about 2.5%", "400% or more" */
struct figure units_slowdown(double percent);
/* "1,204" */
struct figure units_count(uint64_t count);
/* "1 block", "1,204 blocks" */
struct figure units_count_of(uint64_t count, const char *noun);

const char *units_scale_name(uint64_t scale);

static inline uint64_t minus_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}
