#include "analysis/suppressions.h"

#include "base/error.h"
#include "base/user_file.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_PATTERNS 10000

struct suppressions {
    GPtrArray *patterns; /* for fnmatch */
    GHashTable *known;   /* from a name that was tried, to whether it matched */
};

static char *to_wildcards(const char *pattern)
{
    GString *wildcards = g_string_new(*pattern == '^' ? "" : "*");
    for (pattern += *pattern == '^'; *pattern; pattern++) {
        if (strcmp(pattern, "$") == 0)
            return g_string_free(wildcards, FALSE);
        if (strchr("?[\\", *pattern))
            g_string_append_c(wildcards, '\\');
        g_string_append_c(wildcards, *pattern);
    }
    return g_string_free(g_string_append_c(wildcards, '*'), FALSE);
}

static bool add_line(GPtrArray *patterns, char *line, GError **error)
{
    g_strstrip(line);
    if (!*line || *line == '#')
        return true;
    g_auto(GStrv) parts = g_strsplit(line, ":", 2);
    if (!parts[1] || g_ascii_strcasecmp(g_strchomp(parts[0]), "leak") != 0)
        return fail_usage(error, "'%.60s' is not of the form leak:PATTERN", line);
    if (!*g_strchug(parts[1]))
        return fail_usage(error, "there is no pattern after 'leak:'");
    if (patterns->len == MAX_PATTERNS)
        return fail_usage(error, "there are more than %d patterns", MAX_PATTERNS);
    g_ptr_array_add(patterns, to_wildcards(parts[1]));
    return true;
}

struct suppressions *suppressions_parse(const char *name, const char *text, GError **error)
{
    struct suppressions *suppressions = g_new(struct suppressions, 1);
    suppressions->patterns = g_ptr_array_new_with_free_func(g_free);
    suppressions->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", text, G_REGEX_RAW, 0);
    for (unsigned i = 0; lines[i]; i++) {
        if (!add_line(suppressions->patterns, lines[i], error)) {
            g_prefix_error(error, "%s:%u: ", name, i + 1);
            suppressions_free(suppressions);
            return NULL;
        }
    }
    return suppressions;
}

struct suppressions *suppressions_load(const char *path, GError **error)
{
    g_autofree char *text = user_file_read(path, error);
    return text ? suppressions_parse(path, text, error) : NULL;
}

void suppressions_free(struct suppressions *suppressions)
{
    g_ptr_array_unref(suppressions->patterns);
    g_hash_table_unref(suppressions->known);
    g_free(suppressions);
}

static bool name_matches(struct suppressions *suppressions, const char *name)
{
    void *matched = NULL;
    if (!name || g_hash_table_lookup_extended(suppressions->known, name, NULL, &matched))
        return matched;
    for (guint i = 0; !matched && i < suppressions->patterns->len; i++)
        if (fnmatch(suppressions->patterns->pdata[i], name, 0) == 0)
            matched = suppressions;
    g_hash_table_insert(suppressions->known, g_strdup(name), matched);
    return matched;
}

bool suppressions_match(struct suppressions *suppressions, const struct backtrace *backtrace)
{
    for (uint32_t i = 0; i < backtrace->depth; i++) {
        const struct frame *frame = backtrace->frames[i];
        const char *names[] = {frame->function, frame->file, frame->module, frame->module_path};
        for (size_t n = 0; frame->kind != FRAME_KERNEL && n < G_N_ELEMENTS(names); n++)
            if (name_matches(suppressions, names[n]))
                return true;
    }
    return false;
}
