/* The options that choose a report from a recording. */
#include "cli/parsers.h"

enum {
    KEY_AT = 0x400,
    KEY_SINCE,
    KEY_BASE,
    KEY_LIST,
};

static const struct argp_option replay_options[] = {
    {NULL, 0, NULL, 0, "Which report:", 1},
    {"at", KEY_AT, "WHEN", 0, "the snapshot to report; by default the last", 1},
    {"since", KEY_SINCE, "WHEN", 0, "show the difference from this snapshot", 1},
    {"base", KEY_BASE, "RECORDING", 0,
     "show the difference from another run; --since then picks its snapshot", 1},
    {"list", KEY_LIST, NULL, 0, "list the snapshots, with their times and RSS", 1},
    {0},
};

static bool set_option(struct parse *parse, int key, const char *value,
                       G_GNUC_UNUSED GError **error)
{
    struct replay_request *request = &parse->config->replay;
    if (key == KEY_LIST)
        return request->list = true;
    char **text = key == KEY_AT      ? &request->at
                  : key == KEY_SINCE ? &request->since
                                     : &request->base_path;
    g_free(*text);
    *text = g_strdup(value);
    return true;
}

OPTION_GROUP(replay_parser, replay_options, set_option);
