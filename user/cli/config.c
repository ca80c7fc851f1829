#include "cli/parsers.h"

#include "base/error.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

#define VERSION "0.1.0"
#define MAX_GROUPS 10
#define INJECTED_SAMPLE_BYTES (512 << 10)
#define LIVE_INTERVAL_MS 1000

struct command_spec {
    const char *name; /* NULL for tracing, which needs no word */
    enum command command;
    const char *format, *usage, *doc;
    const struct argp *groups[MAX_GROUPS];
    bool (*finish)(struct parse *parse, GError **error);
};

bool config_has_processes(const struct config *config)
{
    return config->pids->len || config->launch || config->scope.kind != SCOPE_NONE;
}

static bool check_kernel_alone(const struct parse *parse, GError **error)
{
    const struct config *config = parse->config;
    const char *option = parse->level_given       ? "--level"
                         : parse->overhead_given  ? "--max-overhead"
                         : config->sample_bytes   ? "--sample"
                         : config->children       ? "--children"
                         : config->dump_every     ? "--dump-every"
                         : config->dump_at_rss    ? "--dump-at-rss"
                         : config->allocator_path ? "--obj"
                         : config->symbols_prefix ? "--symbols-prefix"
                         : config->pools->len     ? "--pool"
                                                  : NULL;
    return !option ||
           fail_usage(error, "%s is for processes, not for the kernel; leave it out, or add -p PID",
                      option);
}

static bool check_target(const struct parse *parse, GError **error)
{
    const struct config *config = parse->config;
    const char *word = parse->words->len ? parse->words->pdata[0] : NULL;
    if (config->pids->len && config->launch)
        return fail_usage(error, "give either -p or a command to start, not both");
    if (config_has_processes(config))
        return true;
    if (config->kernel)
        return check_kernel_alone(parse, error);
    if (word && g_ascii_isdigit(*word))
        return fail_usage(error, "nothing to trace; for a running process, use -p %s", word);
    if (word)
        return fail_usage(error, "'%s' is not a command of ours; to start and trace it, use -- %s",
                          word, word);
    return fail_usage(error, "nothing to trace; give -p PID or -- COMMAND, or see --help");
}

static bool take_interval_and_count(struct parse *parse, GError **error)
{
    struct config *config = parse->config;
    char **words = (char **)parse->words->pdata;
    guint count = parse->words->len;
    if (count > 2)
        return fail_usage(error, "unexpected '%s' after INTERVAL and COUNT", words[2]);
    if (count && !parse_interval(words[0], &config->interval_ms, error)) {
        g_prefix_error(error, "INTERVAL: ");
        return false;
    }
    if (count && parse->interval_given)
        return fail_usage(error, "the interval is given twice, by -i and as '%s'", words[0]);
    if (count == 2 && !parse_number(words[1], 1, UINT32_MAX, &config->report_count, error)) {
        g_prefix_error(error, "COUNT: ");
        return false;
    }
    return true;
}

static bool check_weight(const struct report_options *report, GError **error)
{
    return report->weight != WEIGHT_RESIDENT || !report->ignore_free ||
           fail_usage(error, "freed memory is not resident; leave out --ignore-free or --weight");
}

/* Our code, libraries and tables, and the ring, which is mapped twice. */
static uint64_t fixed_memory(const struct config *config)
{
    return 24 * MB + 2 * config->ring_size;
}

uint64_t config_spare_memory(const struct config *config)
{
    return config->max_memory - fixed_memory(config);
}

static bool finish_inject(struct config *config, GError **error)
{
    if (!config->sample_bytes)
        config->sample_bytes = INJECTED_SAMPLE_BYTES;
    if (config->pools->len || config->allocator_path || config->symbols_prefix)
        return fail_usage(error, "--inject finds malloc by itself and sees nothing else; for "
                                 "--pool, -O or --symbols-prefix, use --sample without it");
    return config->scope.kind != SCOPE_HOST ||
           fail_usage(error, "--inject does not write to whatever runs on a host; in place of "
                             "--all, name processes with -p, --cgroup or --container");
}

static bool finish_trace(struct parse *parse, GError **error)
{
    struct config *config = parse->config;
    if (!parse->interval_given && strcmp(config->report.format, "live") == 0)
        config->interval_ms = LIVE_INTERVAL_MS;
    if (!scope_options_finish(parse, error) || !check_target(parse, error) ||
        !take_interval_and_count(parse, error))
        return false;
    if (config->inject && !finish_inject(config, error))
        return false;
    if (config->min_size > config->max_size)
        return fail_usage(error, "--min-size is above --max-size, so no block would count");
    uint64_t least_memory = fixed_memory(config) + 8 * MB;
    if (config->max_memory < least_memory)
        return fail_usage(error, "--max-memory must be at least %s with a --ring-size of %s",
                          units_size(least_memory, 0).text, units_size(config->ring_size, 0).text);
    if (config->suppressions && !config->fail_on_leak)
        return fail_usage(error, "--suppressions only applies to --fail-on-leak; add that too");
    if (config->fail_on_leak && config->level != LEVEL_DETAIL)
        return fail_usage(error, "--fail-on-leak judges sites, and so needs --level detail");
    if (config->dump_every && config->level == LEVEL_MINIMAL)
        return fail_usage(error, "level minimal sees no allocations to count; use --dump-at-rss");
    return check_weight(&config->report, error);
}

static bool finish_report(struct parse *parse, GError **error)
{
    if (parse->words->len != 1)
        return fail_usage(error, "name one recording; to compare it with another, add --base FILE");
    parse->config->replay.path = g_strdup(parse->words->pdata[0]);
    return check_weight(&parse->config->report, error);
}

static bool check_single_pid(const struct parse *parse, GError **error)
{
    return parse->config->pids->len <= 1 || fail_usage(error, "this command takes one pid");
}

static bool finish_check(struct parse *parse, GError **error)
{
    if (parse->words->len)
        return fail_usage(error, "unexpected '%s'; name a process with -p PID",
                          (const char *)parse->words->pdata[0]);
    return check_single_pid(parse, error);
}

static bool finish_map(struct parse *parse, GError **error)
{
    const char *format = parse->config->report.format;
    if (strcmp(format, "text") != 0 && strcmp(format, "json") != 0)
        return fail_usage(error, "--format: a map is either text or json");
    return finish_check(parse, error) &&
           (parse->config->pids->len || fail_usage(error, "name the process with -p PID"));
}

static bool finish_ctl(struct parse *parse, GError **error)
{
    g_ptr_array_add(parse->words, NULL);
    parse->config->request = g_strdupv((char **)parse->words->pdata);
    return check_single_pid(parse, error);
}

static const struct command_spec commands[] = {
    {"map",
     COMMAND_MAP,
     "text",
     "-p PID",
     "Print a process's memory map, with the owner of each mapping. If a tracer is running on the "
     "process, it adds the stack that made each one.",
     {&pid_parser, &display_parser, &category_parser},
     finish_map},
    {"ctl",
     COMMAND_CTL,
     "nmt",
     "ACTION [scale=UNIT]",
     "Ask a running tracer. If there are several, -p picks the one that traces PID.\v"
     "Actions:\n"
     "  summary, detail            report by category; also by mapping and site\n"
     "  baseline                   remember the figures\n"
     "  summary.diff, detail.diff  report what changed since the baseline\n"
     "  statistics                 the tracer's own tables, losses and memory\n"
     "  level=LEVEL                change to minimal, summary or detail\n"
     "  shutdown                   remove the probes and end with a last report",
     {&pid_parser, &display_parser},
     finish_ctl},
    {"report",
     COMMAND_REPORT,
     "text",
     "RECORDING",
     "Report from a recording that was made with -f FILE.nmt. It needs no root and no binaries.\v"
     "WHEN is first, last, peak, or a time since tracing began, like 90s or 1.5h.",
     {&replay_parser, &display_parser, &file_parser},
     finish_report},
    {"check",
     COMMAND_CHECK,
     "text",
     NULL,
     "Say what this kernel and these privileges allow, and how to fix what they don't.",
     {&pid_parser},
     finish_check},
    {NULL,
     COMMAND_TRACE,
     "text",
     "-p PID [INTERVAL [COUNT]]\n-- COMMAND [ARGUMENT...]\n"
     "--cgroup PATH | --container ID | --sidecar | --all | --kernel",
     "Find out why a process is so big, and what keeps growing.\v"
     "Other commands, each with its own --help:\n"
     "  nmt-bpf map -p PID    the annotated memory map, at once\n"
     "  nmt-bpf ctl ACTION    ask a running tracer, as with jcmd VM.native_memory\n"
     "  nmt-bpf report FILE   any report from a recording, without root\n"
     "  nmt-bpf check         what this kernel and these privileges allow\n\n"
     "A SIZE is like 4096, 512k or 1.5GB, and a TIME like 500ms, 30s, 5m or 2h.\n"
     "SIGUSR1 prints a report at once; Ctrl-C prints the last one.",
     {&pid_parser, &target_parser, &scope_parser, &tracing_parser, &display_parser, &file_parser,
      &category_parser},
     finish_trace},
};

static const struct argp_option common_options[] = {
    {"version", 'V', NULL, 0, "Print the version", -1},
    {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
    {0},
};

static error_t parse_common(int key, char *value, struct argp_state *state)
{
    struct parse *parse = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        for (int i = 0; i < parse->groups; i++)
            state->child_inputs[i] = parse;
        return 0;
    case ARGP_KEY_ARG:
        g_ptr_array_add(parse->words, value);
        return 0;
    case 'h':
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        return 0;
    case 'V':
        puts("nmt-bpf " VERSION);
        exit(0);
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static struct config *config_new(const struct command_spec *spec)
{
    struct config *config = g_new(struct config, 1);
    *config = (struct config){
        .command = spec->command,
        .pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
        .scope = {.comms = g_ptr_array_new_with_free_func(g_free),
                  .uids = g_array_new(FALSE, FALSE, sizeof(uid_t))},
        .level = LEVEL_DETAIL,
        .interval_ms = 5000,
        .max_size = UINT64_MAX,
        .pools = g_array_new(FALSE, FALSE, sizeof(struct pool_spec)),
        .max_memory = GB,
        .ring_size = 8 * MB,
        .report = {.format = spec->format,
                   .files = g_ptr_array_new_with_free_func(g_free),
                   .top = 3},
    };
    g_array_set_clear_func(config->pools, (GDestroyNotify)pool_spec_clear);
    return config;
}

/* Returns our own arguments, behind the name that argp should use in messages. What follows "--"
 * is the command to start. */
static GPtrArray *split_arguments(const struct command_spec *spec, char **argv, char *name,
                                  struct config *config)
{
    GPtrArray *ours = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    g_ptr_array_add(ours, name);
    for (argv += spec->name ? 2 : 1; *argv; argv++) {
        if (spec->command == COMMAND_TRACE && strcmp(*argv, "--") == 0) {
            config->launch = argv[1] ? g_strdupv(argv + 1) : NULL;
            break;
        }
        g_ptr_array_add(ours, *argv);
    }
    return ours;
}

struct config *config_parse(int argc, char **argv, GError **error)
{
    const struct command_spec *spec = commands;
    while (spec->name && !(argc > 1 && strcmp(argv[1], spec->name) == 0))
        spec++;

    g_autoptr(GPtrArray) words = g_ptr_array_new();
    struct parse parse = {.config = config_new(spec), .words = words};
    struct argp_child children[MAX_GROUPS] = {0};
    for (; spec->groups[parse.groups]; parse.groups++)
        children[parse.groups].argp = spec->groups[parse.groups];
    struct argp argp = {common_options, parse_common, spec->usage, spec->doc, children, NULL, NULL};

    g_autofree char *name = g_strjoin(" ", "nmt-bpf", spec->name, NULL);
    g_autoptr(GPtrArray) ours = split_arguments(spec, argv, name, parse.config);
    argp_err_exit_status = ERROR_USAGE;
    if (argp_parse(&argp, (int)ours->len, (char **)ours->pdata, 0, NULL, &parse) == 0 &&
        spec->finish(&parse, &parse.error))
        return parse.config;

    fail_usage(error, "%s", parse.error ? parse.error->message : "cannot parse the arguments");
    g_clear_error(&parse.error);
    config_free(parse.config);
    return NULL;
}

void config_free(struct config *config)
{
    g_array_unref(config->pids);
    g_strfreev(config->launch);
    g_free(config->scope.name);
    g_ptr_array_unref(config->scope.comms);
    g_array_unref(config->scope.uids);
    g_free(config->categories_path);
    g_free(config->allocator_path);
    g_free(config->symbols_prefix);
    g_array_unref(config->pools);
    g_clear_pointer(&config->suppressions, suppressions_free);
    g_strfreev(config->request);
    g_free(config->replay.path);
    g_free(config->replay.at);
    g_free(config->replay.base_path);
    g_free(config->replay.since);
    g_ptr_array_unref(config->report.files);
    g_free(config);
}
