/* Keeps the roster in step with a scope: every member is on it, or in a hunt only the suspects.
 * For the event loop's use. */
#pragma once

#include "cli/config.h"
#include "tracer/roster.h"

struct scout;

/* Fails if the scope cannot be found. Nothing is traced yet. */
struct scout *scout_new(const struct config *config, GError **error);
/* Takes in the members that are there now, and goes on looking. */
void scout_start(struct scout *scout, struct event_base *loop, struct roster *roster,
                 struct reporter *reporter);
/* Call it before the roster is freed, and after it has stopped. */
void scout_free(struct scout *scout);

/* Prints the line that starts with "Tracing ". */
void scout_announce(const struct scout *scout);
