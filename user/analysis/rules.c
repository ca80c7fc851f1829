#include "analysis/rules.h"

#include "analysis/rule_file.h"
#include "base/error.h"
#include "base/user_file.h"

#include <string.h>

struct category_rules {
    GPtrArray *by_source[2]; /* struct rule */
};

static GPtrArray *load_file(const char *path, GError **error)
{
    g_autofree char *text = user_file_read(path, error);
    g_autoptr(GPtrArray) rules = text ? rule_file_parse(path, text, strlen(text), error) : NULL;
    if (!rules || rules->len)
        return g_steal_pointer(&rules);
    fail_usage(error, "%s has no rules; write a [Category] and 'function = PATTERN' in it", path);
    return NULL;
}

struct category_rules *category_rules_load(const char *path, GError **error)
{
    GPtrArray *user = path ? load_file(path, error) : g_ptr_array_new();
    if (!user)
        return NULL;
    struct category_rules *rules = g_new(struct category_rules, 1);
    rules->by_source[RULES_USER] = user;
    rules->by_source[RULES_BUILT_IN] =
        rule_file_parse("built-in rules", BUILT_IN_RULES, strlen(BUILT_IN_RULES), NULL);
    return rules;
}

void category_rules_free(struct category_rules *rules)
{
    g_ptr_array_unref(rules->by_source[RULES_USER]);
    g_ptr_array_unref(rules->by_source[RULES_BUILT_IN]);
    g_free(rules);
}

bool category_rules_need_threads(const struct category_rules *rules)
{
    const GPtrArray *user = rules->by_source[RULES_USER];
    for (guint i = 0; i < user->len; i++) {
        if (((const struct rule *)user->pdata[i])->patterns[KEY_THREAD]->len)
            return true;
    }
    return false;
}

static bool matches(const struct rule *rule, enum rule_key key, const char *text)
{
    const GPtrArray *patterns = rule->patterns[key];
    if (!text || !patterns->len)
        return false;
    /* GLib's patterns step through UTF-8, and would run off the end of anything else. */
    g_autofree char *repaired =
        g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    text = repaired ? repaired : text;
    size_t length = strlen(text);
    for (guint i = 0; i < patterns->len; i++) {
        if (g_pattern_spec_match(patterns->pdata[i], length, text, NULL))
            return true;
    }
    return false;
}

static bool matches_frame(const struct rule *rule, const struct frame *frame)
{
    return matches(rule, KEY_FUNCTION, frame->function) || matches(rule, KEY_MODULE, frame->module);
}

static bool matches_backtrace(const struct rule *rule, const struct rule_subject *subject)
{
    const struct backtrace *backtrace = subject->backtrace;
    bool innermost = true;
    for (uint32_t i = 0; backtrace && i < backtrace->depth; i++) {
        const struct frame *frame = backtrace->frames[i];
        if (frame->kind == FRAME_KERNEL && subject->kind != SITE_KERNEL)
            continue;
        if (matches_frame(rule, frame) || (innermost && matches(rule, KEY_CALLER, frame->module)))
            return true;
        innermost = false;
    }
    return false;
}

const char *category_rules_match(const struct category_rules *rules, enum rule_source source,
                                 const struct rule_subject *subject)
{
    const GPtrArray *list = rules->by_source[source];
    for (guint i = 0; i < list->len; i++) {
        const struct rule *rule = list->pdata[i];
        if (rule->is_wrappers || (rule->kinds && !(rule->kinds >> subject->kind & 1)))
            continue;
        if (matches(rule, KEY_PATH, subject->path) ||
            matches(rule, KEY_THREAD, subject->thread_name) || matches_backtrace(rule, subject))
            return rule->category;
    }
    return NULL;
}

static bool is_wrapper(const GPtrArray *list, const struct frame *frame)
{
    for (guint i = 0; i < list->len; i++) {
        const struct rule *rule = list->pdata[i];
        if (rule->is_wrappers && matches_frame(rule, frame))
            return true;
    }
    return false;
}

const char *category_rules_requester(const struct category_rules *rules,
                                     const struct backtrace *backtrace)
{
    const char *innermost = NULL;
    for (uint32_t i = 0; i < backtrace->depth; i++) {
        const struct frame *frame = backtrace->frames[i];
        if (frame->kind != FRAME_NATIVE || !frame->module)
            continue;
        if (!is_wrapper(rules->by_source[RULES_USER], frame) &&
            !is_wrapper(rules->by_source[RULES_BUILT_IN], frame))
            return frame->module;
        innermost = innermost ? innermost : frame->module;
    }
    return innermost;
}
