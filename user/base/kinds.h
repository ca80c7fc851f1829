/* The few words that every stage shares, from the options to the reports. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum level {
    LEVEL_MINIMAL,
    LEVEL_SUMMARY,
    LEVEL_DETAIL,
};

enum site_kind {
    SITE_MALLOC,
    SITE_MMAP,
    SITE_PAGES,
    SITE_KERNEL,
};

const char *level_name(enum level level);
bool level_parse(const char *name, enum level *level, GError **error);
const char *site_kind_name(enum site_kind kind);
