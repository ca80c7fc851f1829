/* The options that say how reports look, and where they go. */
#include "cli/parsers.h"

#include "base/error.h"
#include "base/units.h"
#include "report/format.h"

enum {
    KEY_FORMAT = 0x200,
    KEY_SCALE,
    KEY_THREADS,
    KEY_IGNORE_FREE,
    KEY_WEIGHT,
    KEY_HIDE_NATIVE,
    KEY_LIVE,
};

static const struct argp_option display_options[] = {
    {NULL, 0, NULL, 0, "Reports:", 4},
    {"format", KEY_FORMAT, "FORMAT", 0, "text, nmt, json or collapsed", 4},
    {"top", 'T', "N", 0, "show N sites with whole stacks, and every category", 4},
    {"scale", KEY_SCALE, "UNIT", 0, "show sizes in B, KB, MB or GB", 4},
    {0},
};

static const struct argp_option file_options[] = {
    {"file", 'f', "FILE", 0,
     "also write FILE, as its extension says: .txt, .json, .html, .collapsed, .pb.gz for pprof, or "
     ".nmt for a recording; %t or %n in the name gives one file "
     "per report",
     4},
    {"threads", KEY_THREADS, NULL, 0, "split sites by thread", 4},
    {"ignore-free", KEY_IGNORE_FREE, NULL, 0, "rank by all that was allocated, live or not", 4},
    {"weight", KEY_WEIGHT, "WEIGHT", 0, "weigh stacks in profiles by bytes, count or resident", 4},
    {"hide-native", KEY_HIDE_NATIVE, NULL, 0, "drop the native frames below a Java caller", 4},
    {"live", KEY_LIVE, NULL, 0, "show a view like top's, in place of reports", 4},
    {0},
};

static bool set_format(struct report_options *report, const char *name, GError **error)
{
    const struct format *format = format_by_name(name, error);
    if (format)
        report->format = format->name;
    return format != NULL;
}

static bool set_top(struct report_options *report, const char *text, GError **error)
{
    uint64_t top;
    if (!parse_number(text, 0, INT32_MAX, &top, error))
        return false;
    report->top = (unsigned)top;
    return report->top_given = true;
}

static bool set_weight(struct report_options *report, const char *name, GError **error)
{
    static const char *const names[] = {
        [WEIGHT_BYTES] = "bytes",
        [WEIGHT_COUNT] = "count",
        [WEIGHT_RESIDENT] = "resident",
    };
    for (report->weight = 0; report->weight < G_N_ELEMENTS(names); report->weight++)
        if (g_ascii_strcasecmp(name, names[report->weight]) == 0)
            return true;
    return fail_usage(error, "'%s' is not a weight; choose bytes, count or resident", name);
}

static bool set_option(struct parse *parse, int key, const char *value, GError **error)
{
    struct report_options *report = &parse->config->report;
    switch (key) {
    case KEY_FORMAT:
        return set_format(report, value, error);
    case 'T':
        return set_top(report, value, error);
    case KEY_SCALE:
        return units_parse_scale(value, &report->scale, error);
    case 'f':
        g_ptr_array_add(report->files, g_strdup(value));
        return true;
    case KEY_THREADS:
        return report->threads = true;
    case KEY_IGNORE_FREE:
        return report->ignore_free = true;
    case KEY_WEIGHT:
        return set_weight(report, value, error);
    case KEY_HIDE_NATIVE:
        return report->hide_native = true;
    case KEY_LIVE:
        return set_format(report, "live", error);
    default:
        g_assert_not_reached();
    }
}

OPTION_GROUP(display_parser, display_options, set_option);
OPTION_GROUP(file_parser, file_options, set_option);
