/* The groups of options that commands are put together from. */
#pragma once

#include "cli/config.h"

#include <argp.h>

/* The input of every parser. */
struct parse {
    struct config *config;
    GPtrArray *words; /* the arguments that are not options */
    int groups;
    bool level_given;
    bool interval_given;
    bool overhead_given;
    GError *error;
};

extern const struct argp pid_parser, target_parser, scope_parser, tracing_parser, category_parser,
    display_parser, file_parser, replay_parser;

/* Stores one option's value, or fails. */
typedef bool option_setter(struct parse *parse, int key, const char *value, GError **error);

/* Defines an argp that calls set for each of its options, and names the option in an error. */
#define OPTION_GROUP(name, table, set)                                          \
    static error_t name##_parse(int key, char *value, struct argp_state *state) \
    {                                                                           \
        return parse_option(table, set, key, value, state);                     \
    }                                                                           \
    const struct argp name = {.options = (table), .parser = name##_parse}

error_t parse_option(const struct argp_option *options, option_setter *set, int key,
                     const char *value, struct argp_state *state);

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
                  GError **error);
bool parse_interval(const char *text, uint64_t *ms, GError **error);

/* Checks a scope against the other options, and fills in its defaults. */
bool scope_options_finish(struct parse *parse, GError **error);

/* The argument vector for -c: the words themselves, or a shell if the text needs one. */
char **command_line_split(const char *text, GError **error);
