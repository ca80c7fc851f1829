/* Sets up the probes and the threads that a run needs, and takes them down in the right order. */
#pragma once

#include "cli/config.h"
#include "serve/control.h"
#include "serve/web.h"
#include "tracer/launch.h"
#include "tracer/roster.h"
#include "tracer/scout.h"

struct session {
    const struct config *config;
    FILE *terminal;
    struct launch *launch; /* or NULL */
    struct category_rules *rules;
    struct outputs *outputs;
    struct event_base *loop;
    struct probes *probes;
    struct ledger_budget budget;
    struct registry *registry;
    struct injector *injector; /* or NULL */
    struct reporter *reporter;
    struct roster *roster;
    struct kernel_books *kernel_books; /* or NULL */
    struct leak_tally *leaks;          /* or NULL */
    struct scout *scout;               /* or NULL */
    struct web *web;                   /* or NULL */
    struct control *control;           /* the caller opens it */
};

/* On success the targets are on the roster, and a command has not been let go. on_exit is as in
 * struct roster_options. The session must be closed whether this succeeds or not. */
bool session_open(struct session *session, const struct config *config,
                  void (*on_exit)(bool was_launched, void *context), void *context, GError **error);
void session_close(struct session *session);
