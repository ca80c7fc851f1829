/* The text of category rules, into rules. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum rule_key {
    KEY_FUNCTION, /* of any frame */
    KEY_MODULE,   /* of any frame */
    KEY_CALLER,   /* the module of the innermost frame in user space */
    KEY_THREAD,
    KEY_PATH,
    PATTERN_KEYS,
};

struct rule {
    char *category;
    GPtrArray *patterns[PATTERN_KEYS]; /* GPatternSpec */
    unsigned kinds;                    /* a bit for each enum site_kind; 0 for all */
    bool is_wrappers;                  /* the group [Wrappers], which names no category */
};

/* Returns a new array that owns its struct rule. Errors start with "NAME:LINE: ". */
GPtrArray *rule_file_parse(const char *name, const char *text, size_t size, GError **error);

extern const char BUILT_IN_RULES[];
