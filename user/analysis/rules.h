/* The rules that give sites and mappings their categories: the user's, then the built-in ones. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct category_rules;

/* With a NULL path, the built-in rules alone. An error names the line. */
struct category_rules *category_rules_load(const char *path, GError **error);
void category_rules_free(struct category_rules *rules);

/* Whether a rule looks at thread names, so that sites must be split by thread. */
bool category_rules_need_threads(const struct category_rules *rules);
