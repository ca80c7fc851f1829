/* Which of a function's names to show. */
#pragma once

#include <stdbool.h>

/* Whether a programmer is likelier to know the first: "strdup", not "__GI___strdup". */
bool alias_is_plainer(const char *name, const char *other);

/* Cuts off what compilers add to the copies and parts of a function: ".constprop.0", ".cold". */
void alias_drop_clone_suffix(char *name);
