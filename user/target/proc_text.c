#include "target/proc_text.h"

#include <glib.h>
#include <string.h>

uint64_t proc_stat_number(const char *stat, enum stat_field field)
{
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (unsigned i = STAT_NAME; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? g_ascii_strtoull(at, NULL, 10) : 0;
}

uint64_t proc_status_number(const char *status, const char *field, unsigned position)
{
    g_autofree char *label = g_strdup_printf("\n%s:", field);
    const char *at = status ? strstr(status, label) : NULL;
    uint64_t number = 0;
    at = at ? at + strlen(label) : "";
    for (unsigned i = 0; i <= position && (*at == '\t' || *at == ' '); i++) {
        at += strspn(at, "\t ");
        if (g_ascii_isdigit(*at))
            number = g_ascii_strtoull(at, (char **)&at, 10);
    }
    return number;
}
