#include "base/kinds.h"

#include "base/error.h"

const char *level_name(enum level level)
{
    static const char *const names[] = {
        [LEVEL_MINIMAL] = "minimal",
        [LEVEL_SUMMARY] = "summary",
        [LEVEL_DETAIL] = "detail",
    };
    return names[level];
}

bool level_parse(const char *name, enum level *level, GError **error)
{
    for (*level = LEVEL_MINIMAL; *level <= LEVEL_DETAIL; (*level)++)
        if (g_ascii_strcasecmp(name, level_name(*level)) == 0)
            return true;
    return fail_usage(error, "'%s' is not a level; choose minimal, summary or detail", name);
}

const char *site_kind_name(enum site_kind kind)
{
    static const char *const names[] = {
        [SITE_MALLOC] = "malloc",
        [SITE_MMAP] = "mmap",
        [SITE_PAGES] = "pages",
        [SITE_KERNEL] = "kernel",
    };
    return names[kind];
}
