#include "base/kinds.h"

const char *level_name(enum level level)
{
    static const char *const names[] = {
        [LEVEL_MINIMAL] = "minimal",
        [LEVEL_SUMMARY] = "summary",
        [LEVEL_DETAIL] = "detail",
    };
    return names[level];
}

const char *site_kind_name(enum site_kind kind)
{
    static const char *const names[] = {
        [SITE_MALLOC] = "malloc",
        [SITE_MMAP] = "mmap",
        [SITE_PAGES] = "pages",
    };
    return names[kind];
}
