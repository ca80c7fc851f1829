#include "report/format.h"

#include "base/error.h"

#include <string.h>

static const struct format formats[] = {
    {"text", ".txt", text_write, NULL},  {"nmt", NULL, nmt_write, NULL},
    {"json", ".json", json_write, NULL}, {"collapsed", ".collapsed", collapsed_write, NULL},
    {"live", NULL, NULL, &live_writer},  {NULL, ".html", html_write, NULL},
    {NULL, ".pb.gz", pprof_write, NULL}, {NULL, ".nmt", NULL, &recording_writer},
};

static void add_choice(GString *choices, const char *choice)
{
    g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", choice);
}

const struct format *format_by_name(const char *name, GError **error)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (!formats[i].name)
            continue;
        if (g_ascii_strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
        add_choice(choices, formats[i].name);
    }
    fail_usage(error, "'%s' is not a format for the terminal; choose one of %s", name,
               choices->str);
    return NULL;
}

const struct format *format_by_extension(const char *path, GError **error)
{
    g_autoptr(GString) choices = g_string_new(NULL);
    g_autofree char *lower = g_ascii_strdown(path, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (!formats[i].extension)
            continue;
        if (g_str_has_suffix(lower, formats[i].extension))
            return &formats[i];
        add_choice(choices, formats[i].extension);
    }
    fail_usage(error, "cannot tell the format of '%s'; end its name with one of %s", path,
               choices->str);
    return NULL;
}
