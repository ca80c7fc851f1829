#include "base/units.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct unit {
    const char *name;
    const char *spellings; /* each between spaces */
    uint64_t factor;
};

static const struct unit size_units[] = {
    {"B", " b byte bytes ", 1}, {"KB", " k kb kib ", KB},        {"MB", " m mb mib ", MB},
    {"GB", " g gb gib ", GB},   {"TB", " t tb tib ", 1024 * GB}, {0},
};

static const struct unit time_units[] = {
    {"ms", " ms ", 1},
    {"s", " s sec secs second seconds ", 1000},
    {"m", " m min mins minute minutes ", 60000},
    {"h", " h hr hour hours ", 3600000},
    {"d", " d day days ", 86400000},
    {0},
};

static uint64_t factor_of(const char *spelling, const struct unit *units)
{
    g_autofree char *lower = g_ascii_strdown(spelling, -1);
    g_autofree char *word = g_strconcat(" ", lower, " ", NULL);
    for (; units->name && !strchr(lower, ' '); units++)
        if (strstr(units->spellings, word))
            return units->factor;
    return 0;
}

static bool parse_quantity(const char *text, const struct unit *units, uint64_t bare,
                           uint64_t *value)
{
    g_autofree char *stripped = g_strstrip(g_strdup(text));
    size_t length = strspn(stripped, "0123456789.");
    const char *suffix = stripped + length + strspn(stripped + length, " ");
    uint64_t factor = *suffix ? factor_of(suffix, units) : bare;
    stripped[length] = '\0';

    char *end;
    double exact = g_ascii_strtod(stripped, &end) * (double)factor;
    if (!factor || end == stripped || *end || exact >= 0x1p63)
        return false;
    /* Rounding up keeps a small quantity from becoming 0, which often means "no limit". */
    *value = (uint64_t)ceil(exact - 1e-6);
    return true;
}

bool units_parse_size(const char *text, uint64_t *bytes, GError **error)
{
    return parse_quantity(text, size_units, 1, bytes) ||
           fail_usage(error, "'%s' is not a size; write it like 4096, 512k, 64MB or 1.5GiB", text);
}

bool units_parse_time(const char *text, uint64_t bare_ms, uint64_t *ms, GError **error)
{
    return parse_quantity(text, time_units, bare_ms, ms) ||
           fail_usage(error, "'%s' is not a time; write it like 500ms, 30s, 5m or 2h", text);
}

bool units_parse_percent(const char *text, double *percent, GError **error)
{
    static const struct unit units[] = {{"%", " % ", 1000}, {0}};
    uint64_t thousandths;
    if (!parse_quantity(text, units, 1000, &thousandths) || !thousandths)
        return fail_usage(error, "'%s' is not a percentage above 0, like 5 or 0.5%%", text);
    *percent = (double)thousandths / 1000;
    return true;
}

bool units_parse_scale(const char *text, uint64_t *scale, GError **error)
{
    *scale = factor_of(text, size_units);
    return (*scale && *scale <= GB) ||
           fail_usage(error, "'%s' is not a scale; choose B, KB, MB or GB", text);
}

const char *units_scale_name(uint64_t scale)
{
    const struct unit *unit = size_units;
    while (unit[1].name && unit[1].factor <= scale)
        unit++;
    return unit->name;
}

static G_GNUC_PRINTF(1, 2) struct figure figure(const char *format, ...)
{
    struct figure result;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct figure units_size(uint64_t bytes, uint64_t scale)
{
    if (!scale) {
        const struct unit *unit = size_units;
        while (unit[1].name && (double)bytes / (double)unit->factor >= 999.5)
            unit++;
        scale = unit->factor;
    }
    if (scale == 1)
        return figure("%" PRIu64 " B", bytes);
    double value = (double)bytes / (double)scale;
    return figure("%.*f %s", bytes && value < 9.95, value, units_scale_name(scale));
}

struct figure units_change(int64_t bytes, uint64_t scale)
{
    return figure("%c%s", bytes < 0 ? '-' : '+', units_size((uint64_t)llabs(bytes), scale).text);
}

struct figure units_rate(double bytes_per_second)
{
    bool slow = fabs(bytes_per_second) * 60 < 100;
    double bytes = fabs(bytes_per_second) * (slow ? 3600 : 60);
    return figure("%s%s/%s", bytes_per_second < 0 ? "-" : "",
                  units_size((uint64_t)round(MIN(bytes, 0x1p63)), 0).text, slow ? "h" : "min");
}

struct figure units_time(double seconds)
{
    if (seconds < 9.95)
        return figure("%.1fs", seconds);
    uint64_t ms = (uint64_t)round(MIN(seconds, 1e12)) * 1000;
    const struct unit *unit = time_units + 1;
    while (unit[1].name && unit[1].factor <= ms)
        unit++;
    uint64_t rest = ms % unit->factor / unit[-1].factor;
    if (!rest)
        return figure("%" PRIu64 "%s", ms / unit->factor, unit->name);
    return figure("%" PRIu64 "%s %" PRIu64 "%s", ms / unit->factor, unit->name, rest,
                  unit[-1].name);
}

struct figure units_slowdown(double percent)
{
    struct figure figure = {"under 0.1%"};
    if (percent >= MAX_SLOWDOWN_PERCENT)
        g_snprintf(figure.text, sizeof figure.text, "%d%% or more", MAX_SLOWDOWN_PERCENT);
    else if (percent >= 0.1)
        g_snprintf(figure.text, sizeof figure.text, "about %.*f%%", percent < 9.95, percent);
    return figure;
}

struct figure units_count(uint64_t count)
{
    if (count < 1000)
        return figure("%" PRIu64, count);
    return figure("%s,%03" PRIu64, units_count(count / 1000).text, count % 1000);
}

struct figure units_count_of(uint64_t count, const char *noun)
{
    return figure("%s %s%s", units_count(count).text, noun, count == 1 ? "" : "s");
}
