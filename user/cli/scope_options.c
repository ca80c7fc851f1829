/* The targets that are sets of processes, and the options that narrow them. */
#include "cli/parsers.h"

#include "base/error.h"
#include "target/container.h"

#include <pwd.h>
#include <string.h>

#define UNATTENDED_OVERHEAD 5
#define DEFAULT_SUSPECTS 3
#define MAX_SUSPECTS 64
#define MAX_FILTERS 256

enum {
    KEY_CGROUP = 0x800,
    KEY_CONTAINER,
    KEY_SIDECAR,
    KEY_ALL,
    KEY_SUSPECTS,
    KEY_COMM,
    KEY_UID,
};

static const struct argp_option scope_options[] = {
    {"cgroup", KEY_CGROUP, "PATH", 0, "every process in a cgroup or below it, now and later", 1},
    {"container", KEY_CONTAINER, "ID", 0, "the same for a container; the start of its id will do",
     1},
    {"sidecar", KEY_SIDECAR, NULL, 0, "every other process in this pid namespace, now and later",
     1},
    {"all", KEY_ALL, NULL, 0,
     "the whole host: trace the processes that keep growing, or with --level all of them", 1},
    {"suspects", KEY_SUSPECTS, "N", 0,
     "with these four, trace only the N that grow fastest, and watch the RSS of the rest (3 with "
     "--all)",
     1},
    {"comm", KEY_COMM, "NAME[,NAME...]", 0,
     "with these four, only processes so named; * and ? work", 1},
    {"uid", KEY_UID, "USER[,USER...]", 0, "with these four, only these users' processes", 1},
    {0},
};

static bool set_kind(struct scope_request *scope, enum scope_kind kind, GError **error)
{
    if (scope->kind != SCOPE_NONE)
        return fail_usage(error, "give only one of --cgroup, --container, --sidecar and --all");
    scope->kind = kind;
    return true;
}

static bool add_comm(struct scope_request *scope, const char *word, GError **error G_GNUC_UNUSED)
{
    g_ptr_array_add(scope->comms, g_strdup(word));
    return true;
}

static bool add_uid(struct scope_request *scope, const char *word, GError **error)
{
    uint64_t number;
    if (!parse_number(word, 0, UINT32_MAX - 1, &number, NULL)) {
        const struct passwd *user = getpwnam(word);
        if (!user)
            return fail_usage(error, "there is no user '%s' here; give the number", word);
        number = user->pw_uid;
    }
    uid_t uid = (uid_t)number;
    g_array_append_val(scope->uids, uid);
    return true;
}

static bool add_each(struct scope_request *scope, const char *list,
                     bool (*add)(struct scope_request *scope, const char *word, GError **error),
                     GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(list, ",\n", -1);
    bool any = false;
    for (char **word = words; *word; word++) {
        if (!*g_strstrip(*word))
            continue;
        if (scope->comms->len + scope->uids->len == MAX_FILTERS)
            return fail_usage(error, "at most %d names and users can be given", MAX_FILTERS);
        if (!add(scope, *word, error))
            return false;
        any = true;
    }
    return any || fail_usage(error, "the list is empty");
}

static bool set_option(struct parse *parse, int key, const char *value, GError **error)
{
    struct scope_request *scope = &parse->config->scope;
    uint64_t number;
    switch (key) {
    case KEY_CGROUP:
        return set_kind(scope, SCOPE_CGROUP, error) &&
               (*(scope->name = g_strstrip(g_strdup(value))) ||
                fail_usage(error, "the value is empty"));
    case KEY_CONTAINER:
        return set_kind(scope, SCOPE_CONTAINER, error) &&
               (scope->name = container_parse_id(value, error));
    case KEY_SIDECAR:
        return set_kind(scope, SCOPE_SIDECAR, error);
    case KEY_ALL:
        return set_kind(scope, SCOPE_HOST, error);
    case KEY_SUSPECTS:
        return parse_number(value, 1, MAX_SUSPECTS, &number, error) &&
               (parse->config->suspects = (unsigned)number);
    case KEY_COMM:
        return add_each(scope, value, add_comm, error);
    case KEY_UID:
        return add_each(scope, value, add_uid, error);
    default:
        g_assert_not_reached();
    }
}

OPTION_GROUP(scope_parser, scope_options, set_option);

bool scope_options_finish(struct parse *parse, GError **error)
{
    struct config *config = parse->config;
    const struct scope_request *scope = &config->scope;
    if (scope->kind == SCOPE_NONE)
        return (!scope->comms->len && !scope->uids->len && !config->suspects) ||
               fail_usage(error, "--comm, --uid and --suspects choose among many processes; use "
                                 "them with --all, --cgroup, --container or --sidecar");
    if (config->pids->len || config->launch)
        return fail_usage(error, "--cgroup, --container, --sidecar and --all find their own "
                                 "processes; leave out -p or the command");
    if (config->children)
        return fail_usage(error, "--children is for -p; new processes are traced without it here");
    if (scope->kind == SCOPE_HOST && !config->suspects && !parse->level_given)
        config->suspects = DEFAULT_SUSPECTS;
    if (!parse->overhead_given)
        config->max_overhead = UNATTENDED_OVERHEAD;
    return true;
}
