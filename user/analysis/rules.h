/* The rules that give sites and mappings their categories: the user's, then the built-in ones.
 * Both are key files, which docs/memory.md describes:
 *
 *     [Cache]
 *     function = cache_*; Cache::*
 *     path = *.cache
 */
#pragma once

#include "base/kinds.h"
#include "snapshot/frame.h"

struct category_rules;

enum rule_source {
    RULES_USER,
    RULES_BUILT_IN,
};

/* With a NULL path, the built-in rules alone. An error names the line. */
struct category_rules *category_rules_load(const char *path, GError **error);
void category_rules_free(struct category_rules *rules);

/* Whether a rule looks at thread names, so that sites must be split by thread. */
bool category_rules_need_threads(const struct category_rules *rules);

/* What a rule can look at. Each pointer may be NULL. */
struct rule_subject {
    enum site_kind kind;
    const struct backtrace *backtrace;
    const char *thread_name, *path;
};

/* The category of the first rule that matches, or NULL. It lives as long as the rules. */
const char *category_rules_match(const struct category_rules *rules, enum rule_source source,
                                 const struct rule_subject *subject);

/* The module that asked for the memory: that of the innermost frame that is no wrapper, else of the
 * innermost frame that has one, else NULL. It lives as long as the backtrace. */
const char *category_rules_requester(const struct category_rules *rules,
                                     const struct backtrace *backtrace);
