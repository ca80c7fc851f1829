#include "cli/parsers.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define LEAST_INTERVAL_MS 10

error_t parse_option(const struct argp_option *options, option_setter *set, int key,
                     const char *value, struct argp_state *state)
{
    struct parse *parse = state->input;
    for (; options->name || options->doc; options++) {
        if (!options->name || options->key != key)
            continue;
        if (set(parse, key, value, &parse->error))
            return 0;
        g_prefix_error(&parse->error, "--%s: ", options->name);
        return EINVAL;
    }
    return ARGP_ERR_UNKNOWN;
}

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number, GError **error)
{
    g_autofree char *digits = g_strstrip(g_strdup(text));
    return g_ascii_string_to_unsigned(digits, 10, least, most, number, NULL) ||
           fail_usage(error, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least,
                      most);
}

bool parse_interval(const char *text, uint64_t *ms, GError **error)
{
    return units_parse_time(text, 1000, ms, error) &&
           (*ms >= LEAST_INTERVAL_MS ||
            fail_usage(error, "'%s' is too short; the least is %dms", text, LEAST_INTERVAL_MS));
}

static bool needs_shell(const char *text)
{
    text += strspn(text, " \t");
    if (text[strcspn(text, "=/'\" \t")] == '=')
        return true;
    for (char quote = 0; *text; text++) {
        if (*text == '\\' && quote != '\'' && text[1])
            text++;
        else if (*text == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *text))
            quote = *text;
        else if (quote != '\'' && strchr(quote ? "$`" : "$`|&;<>()*?[~\n", *text))
            return true;
    }
    return false;
}

char **command_line_split(const char *text, GError **error)
{
    /* Without a shell in between, the command is the process that we report on. */
    if (needs_shell(text))
        return g_strdupv((char *[]){"/bin/sh", "-c", (char *)text, NULL});
    char **words = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, &cause))
        fail_usage(error, g_error_matches(cause, G_SHELL_ERROR, G_SHELL_ERROR_EMPTY_STRING)
                              ? "the command is empty"
                              : "the command ends inside quotes or after a backslash");
    return words;
}
