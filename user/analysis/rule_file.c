/* GKeyFile parses each line on its own, since it counts no lines and would let a repeated key
 * replace the earlier one. */
#include "analysis/rule_file.h"

#include "base/error.h"
#include "base/kinds.h"

#include <string.h>

#define MAX_PATTERNS 10000
#define MAX_PATTERN_LENGTH 1024
#define MAX_WILDCARDS 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *const KEYS[PATTERN_KEYS] = {
    [KEY_FUNCTION] = "function", [KEY_MODULE] = "module", [KEY_CALLER] = "caller",
    [KEY_THREAD] = "thread",     [KEY_PATH] = "path",
};

struct parser {
    GPtrArray *rules;
    unsigned patterns;
    unsigned line, group_line;
};

static void rule_free(void *data)
{
    struct rule *rule = data;
    for (int key = 0; key < PATTERN_KEYS; key++)
        g_ptr_array_unref(rule->patterns[key]);
    g_free(rule->category);
    g_free(rule);
}

static struct rule *last_rule(const struct parser *parser)
{
    return parser->rules->len ? parser->rules->pdata[parser->rules->len - 1] : NULL;
}

static bool end_group(struct parser *parser, GError **error)
{
    const struct rule *rule = last_rule(parser);
    if (!rule)
        return true;
    for (int key = 0; key < PATTERN_KEYS; key++) {
        if (rule->patterns[key]->len)
            return true;
    }
    parser->line = parser->group_line;
    return fail_usage(error, "[%s] matches nothing; add a line such as 'function = cache_*'",
                      rule->category);
}

static bool begin_group(struct parser *parser, const char *line, GError **error)
{
    if (!end_group(parser, error))
        return false;
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_load_from_data(file, line, -1, G_KEY_FILE_NONE, NULL);
    g_autofree char *name = g_key_file_get_start_group(file);
    if (!name || !*g_strstrip(name))
        return fail_usage(error, "'%s' is not a category; write it as [Name]", line);
    struct rule *rule = g_new0(struct rule, 1);
    rule->is_wrappers = g_ascii_strcasecmp(name, "Wrappers") == 0;
    rule->category = g_steal_pointer(&name);
    for (int key = 0; key < PATTERN_KEYS; key++)
        rule->patterns[key] = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    g_ptr_array_add(parser->rules, rule);
    parser->group_line = parser->line;
    return true;
}

static bool add_kind(struct rule *rule, const char *name, GError **error)
{
    for (enum site_kind kind = SITE_MALLOC; kind <= SITE_KERNEL; kind++) {
        if (g_ascii_strcasecmp(name, site_kind_name(kind)) == 0) {
            rule->kinds |= 1U << kind;
            return true;
        }
    }
    return fail_usage(error, "'%s' is not a kind; use malloc, mmap, pages or kernel", name);
}

/* C++ names have commas of their own, but only inside brackets. */
static bool is_comma_list(enum rule_key key, const char *pattern)
{
    if (key == KEY_THREAD || key == KEY_PATH)
        return strstr(pattern, ", ");
    return pattern[strcspn(pattern, ",<(")] == ',';
}

static bool add_pattern(struct parser *parser, enum rule_key key, const char *pattern,
                        GError **error)
{
    unsigned wildcards = 0;
    for (const char *at = pattern; (at = strchr(at, '*')); at++)
        wildcards++;
    if (strlen(pattern) > MAX_PATTERN_LENGTH || wildcards > MAX_WILDCARDS)
        return fail_usage(error, "a pattern may have %d bytes and %d stars at most; shorten it",
                          MAX_PATTERN_LENGTH, MAX_WILDCARDS);
    if (is_comma_list(key, pattern))
        return fail_usage(error, "'%s' has a comma; put ';' between patterns, or '?' for a comma",
                          pattern);
    if (++parser->patterns > MAX_PATTERNS)
        return fail_usage(error, "there are over %d patterns; join some with '*'", MAX_PATTERNS);
    g_ptr_array_add(last_rule(parser)->patterns[key], g_pattern_spec_new(pattern));
    return true;
}

static char *unquote(char *text)
{
    static const char *const pairs[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};
    g_strstrip(text);
    /* Each end on its own, since the quotes may be around a whole list. */
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        if (g_str_has_prefix(text, pairs[i][0]))
            memset(text, ' ', strlen(pairs[i][0]));
        if (g_str_has_suffix(text, pairs[i][1]))
            text[strlen(text) - strlen(pairs[i][1])] = '\0';
    }
    return g_strstrip(text);
}

static bool add_values(struct parser *parser, const char *name, const char *values, GError **error)
{
    struct rule *rule = last_rule(parser);
    enum rule_key key = 0;
    while (key < PATTERN_KEYS && g_ascii_strcasecmp(name, KEYS[key]) != 0)
        key++;
    if (key == PATTERN_KEYS && g_ascii_strcasecmp(name, "kind") != 0)
        return fail_usage(
            error, "'%s' is not a key; use function, module, caller, thread, path or kind", name);
    if (rule->is_wrappers && key != KEY_FUNCTION && key != KEY_MODULE)
        return fail_usage(error, "[%s] takes only function and module", rule->category);

    bool any = false;
    g_auto(GStrv) items = g_strsplit(values, ";", -1);
    for (char **item = items; *item; item++) {
        if (!*unquote(*item))
            continue;
        any = true;
        if (key == PATTERN_KEYS ? !add_kind(rule, *item, error)
                                : !add_pattern(parser, key, *item, error))
            return false;
    }
    return any || fail_usage(error, "'%s' has no value; give one, or remove the line", name);
}

static bool add_key(struct parser *parser, const char *line, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autofree char *text = g_strconcat("[line]\n", line, NULL);
    g_key_file_load_from_data(file, text, -1, G_KEY_FILE_KEEP_TRANSLATIONS, NULL);
    g_auto(GStrv) keys = g_key_file_get_keys(file, "line", NULL, NULL);
    if (!keys || !keys[0])
        return fail_usage(error, "'%s' is not a [Category], a 'key = value' or a # comment", line);
    if (!last_rule(parser))
        return fail_usage(error, "'%s' is in no category; put a [Name] above it", keys[0]);
    g_autofree char *values = g_key_file_get_value(file, "line", keys[0], NULL);
    return add_values(parser, keys[0], values, error);
}

static bool parse_line(struct parser *parser, const char *start, size_t length, GError **error)
{
    if (!g_utf8_validate_len(start, length, NULL))
        return fail_usage(error, "this is not UTF-8 text; save the file as UTF-8");
    g_autoptr(GString) text = g_string_new_len(start, (gssize)length);
    /* No-break spaces come with whatever is pasted from a page. */
    g_string_replace(text, "\u00a0", " ", 0);
    char *line = text->str;
    char *comment = strstr(g_strdelimit(line, "\t", ' '), " # ");
    if (comment)
        *comment = '\0';
    g_strstrip(line);
    if (!*line || *line == '#' || *line == ';')
        return true;
    return *line == '[' ? begin_group(parser, line, error) : add_key(parser, line, error);
}

static bool parse_lines(struct parser *parser, const char *text, const char *end, GError **error)
{
    while (text < end) {
        const char *stop = text;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        parser->line++;
        if (!parse_line(parser, text, stop - text, error))
            return false;
        text = stop + (end - stop >= 2 && stop[0] == '\r' && stop[1] == '\n' ? 2 : 1);
    }
    return end_group(parser, error);
}

GPtrArray *rule_file_parse(const char *name, const char *text, size_t size, GError **error)
{
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(rule_free);
    struct parser parser = {.rules = rules};
    size_t mark = strlen(BYTE_ORDER_MARK);
    bool marked = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0;
    if (parse_lines(&parser, text + (marked ? mark : 0), text + size, error))
        return g_steal_pointer(&rules);
    g_prefix_error(error, "%s:%u: ", name, parser.line);
    return NULL;
}
