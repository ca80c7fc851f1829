/* The options that say what to trace, and how. */
#include "cli/parsers.h"

#include "base/error.h"
#include "base/units.h"
#include "sample_distance.h"

#include <string.h>

#define MAX_PID (4 << 20) /* the kernel's PID_MAX_LIMIT */
#define MAX_POOLS 16

enum {
    KEY_CHILDREN = 0x100,
    KEY_KERNEL,
    KEY_LEVEL,
    KEY_SYMBOLS_PREFIX,
    KEY_POOL,
    KEY_MAX_MEMORY,
    KEY_RING_SIZE,
    KEY_CATEGORIES,
    KEY_LISTEN,
    KEY_DUMP_EVERY,
    KEY_DUMP_AT_RSS,
    KEY_FAIL_ON_LEAK,
    KEY_SUPPRESSIONS,
    KEY_SAMPLE,
    KEY_INJECT,
    KEY_MAX_OVERHEAD,
};

static const struct argp_option pid_options[] = {
    {NULL, 0, NULL, 0, "Target:", 1},
    {"pid", 'p', "PID[,PID...]", 0, "a running process", 1},
    {0},
};

static const struct argp_option target_options[] = {
    {"command", 'c', "COMMAND", 0, "start COMMAND, like -- COMMAND", 1},
    {"children", KEY_CHILDREN, NULL, 0, "with -p, trace future children too", 1},
    {"kernel", KEY_KERNEL, NULL, 0,
     "the kernel's own allocations; with another target, those made on its behalf", 1},
    {0},
};

static const struct argp_option tracing_options[] = {
    {NULL, 0, NULL, 0, "When to report:", 2},
    {"interval", 'i', "TIME", 0, "report this often (5s)", 2},
    {"duration", 'd', "TIME", 0, "stop after this long", 2},
    {"dump-every", KEY_DUMP_EVERY, "SIZE", 0, "also report after each SIZE allocated", 2},
    {"dump-at-rss", KEY_DUMP_AT_RSS, "SIZE", 0, "also report when RSS passes SIZE", 2},
    {"listen", KEY_LISTEN, "[ADDRESS]:PORT", 0,
     "serve metrics, profiles and the HTML report; on loopback unless ADDRESS is given", 2},
    {NULL, 0, NULL, 0, "What to trace:", 3},
    {"level", KEY_LEVEL, "LEVEL", 0,
     "minimal: mappings and page faults only; summary: every malloc, by category; detail "
     "(default): by stack too",
     3},
    {"sample", KEY_SAMPLE, "SIZE", 0, "estimate from one block in about every SIZE allocated", 3},
    {"inject", KEY_INJECT, NULL, 0,
     "load a sampler into the process, so that only samples cost a trap (--sample 512k)", 3},
    {"max-overhead", KEY_MAX_OVERHEAD, "PERCENT|off", 0,
     "step a process down to level minimal if tracing slows it more (off for -p and commands, else "
     "5)",
     3},
    {"older", 'o', "MS", 0, "count only blocks at least this old", 3},
    {"min-size", 'z', "SIZE", 0, "ignore smaller blocks", 3},
    {"max-size", 'Z', "SIZE", 0, "ignore larger blocks", 3},
    {"show-allocs", 'a', NULL, 0, "list each live block's address and size", 3},
    {"trace", 't', NULL, 0, "print a line for each call", 3},
    {NULL, 0, NULL, 0, "Allocators (the usual ones need no option):", 5},
    {"obj", 'O', "FILE", 0, "probe the allocator in this file", 5},
    {"symbols-prefix", KEY_SYMBOLS_PREFIX, "PREFIX", 0, "its functions are PREFIXmalloc and so on",
     5},
    {"pool", KEY_POOL, "ALLOC[:N],FREE[:N]", 0,
     "also trace this pair of functions; N is the argument with the size or the pointer (1)", 5},
    {NULL, 0, NULL, 0, "The tracer's own limits:", 6},
    {"max-memory", KEY_MAX_MEMORY, "SIZE", 0, "all that it may have resident (1GB)", 6},
    {"ring-size", KEY_RING_SIZE, "SIZE", 0, "for events on their way from the kernel (8MB)", 6},
    {NULL, 0, NULL, 0, "For tests:", 7},
    {"fail-on-leak", KEY_FAIL_ON_LEAK, "SIZE", 0, "exit with status 23 if more than SIZE leaked",
     7},
    {"suppressions", KEY_SUPPRESSIONS, "FILE", 0, "leaks to accept, as lines of leak:PATTERN", 7},
    {0},
};

static const struct argp_option category_options[] = {
    {"categories", KEY_CATEGORIES, "FILE", 0, "your own rules for categories", 4},
    {0},
};

static bool add_pids(GArray *pids, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", \t\r\n", -1);
    bool any = false;
    for (char **word = words; *word; word++) {
        uint64_t number;
        if (!**word)
            continue;
        if (!parse_number(*word, 1, MAX_PID, &number, NULL))
            return fail_usage(error, "'%s' is not a process id; pgrep finds one by name", *word);
        pid_t pid = (pid_t)number;
        guint at = 0;
        while (at < pids->len && g_array_index(pids, pid_t, at) != pid)
            at++;
        if (at == pids->len)
            g_array_append_val(pids, pid);
        any = true;
    }
    return any || fail_usage(error, "the list of process ids is empty");
}

static bool add_pool(GArray *pools, const char *text, GError **error)
{
    struct pool_spec pool;
    if (pools->len == MAX_POOLS)
        return fail_usage(error, "at most %d pools can be traced", MAX_POOLS);
    if (!pool_spec_parse(text, &pool, error))
        return false;
    g_array_append_val(pools, pool);
    return true;
}

static bool parse_size_within(const char *text, uint64_t least, uint64_t most, uint64_t *size,
                              GError **error)
{
    return units_parse_size(text, size, error) &&
           ((*size >= least && *size <= most) ||
            fail_usage(error, "'%s' is not between %s and %s", text, units_size(least, 0).text,
                       units_size(most, 0).text));
}

/* The kernel takes only a power of two. */
static bool parse_ring_size(const char *text, uint64_t *size, GError **error)
{
    if (!parse_size_within(text, 64 * KB, GB, size, error))
        return false;
    *size = UINT64_C(1) << g_bit_storage(*size - 1);
    return true;
}

static bool parse_budget(const char *text, double *percent, GError **error)
{
    *percent = 0;
    return g_ascii_strcasecmp(text, "off") == 0 ||
           (units_parse_percent(text, percent, error) &&
            (*percent < MAX_SLOWDOWN_PERCENT ||
             fail_usage(error, "a slowdown of %s cannot be estimated; write off for no budget",
                        units_slowdown(*percent).text)));
}

static bool set_text(char **field, const char *value, GError **error)
{
    g_free(*field);
    *field = g_strdup(value);
    return *value || fail_usage(error, "the value is empty");
}

static bool set_option(struct parse *parse, int key, const char *value, GError **error)
{
    struct config *config = parse->config;
    switch (key) {
    case 'p':
        return add_pids(config->pids, value, error);
    case 'c':
        if (config->launch)
            return fail_usage(error, "only one command can be started");
        return (config->launch = command_line_split(value, error)) != NULL;
    case KEY_CHILDREN:
        return config->children = true;
    case KEY_KERNEL:
        return config->kernel = true;
    case 'i':
        parse->interval_given = true;
        return parse_interval(value, &config->interval_ms, error);
    case 'd':
        return parse_interval(value, &config->duration_ms, error);
    case KEY_LEVEL:
        parse->level_given = true;
        return level_parse(value, &config->level, error);
    case KEY_MAX_OVERHEAD:
        parse->overhead_given = true;
        return parse_budget(value, &config->max_overhead, error);
    case KEY_SAMPLE:
        return parse_size_within(value, 1, MAX_SAMPLE_BYTES, &config->sample_bytes, error);
    case KEY_INJECT:
        return config->inject = true;
    case 'o':
        return units_parse_time(value, 1, &config->older_ms, error);
    case 'z':
        return units_parse_size(value, &config->min_size, error);
    case 'Z':
        return units_parse_size(value, &config->max_size, error);
    case 'a':
        return config->list_blocks = true;
    case 't':
        return config->print_events = true;
    case 'O':
        return set_text(&config->allocator_path, value, error);
    case KEY_SYMBOLS_PREFIX:
        return set_text(&config->symbols_prefix, value, error);
    case KEY_POOL:
        return add_pool(config->pools, value, error);
    case KEY_MAX_MEMORY:
        return parse_size_within(value, MB, 1024 * GB, &config->max_memory, error);
    case KEY_RING_SIZE:
        return parse_ring_size(value, &config->ring_size, error);
    case KEY_CATEGORIES:
        return set_text(&config->categories_path, value, error);
    case KEY_LISTEN:
        return web_address_parse(value, &config->listen, error);
    case KEY_DUMP_EVERY:
        return parse_size_within(value, KB, 1024 * GB, &config->dump_every, error);
    case KEY_DUMP_AT_RSS:
        return parse_size_within(value, KB, 1024 * GB * 1024, &config->dump_at_rss, error);
    case KEY_FAIL_ON_LEAK:
        config->fail_on_leak = true;
        return units_parse_size(value, &config->allowed_leak, error);
    case KEY_SUPPRESSIONS:
        if (config->suppressions)
            return fail_usage(error, "give one file");
        return (config->suppressions = suppressions_load(value, error)) != NULL;
    default:
        g_assert_not_reached();
    }
}

OPTION_GROUP(pid_parser, pid_options, set_option);
OPTION_GROUP(target_parser, target_options, set_option);
OPTION_GROUP(tracing_parser, tracing_options, set_option);
OPTION_GROUP(category_parser, category_options, set_option);
