/* --inject for one process: when to load the sampler, probe it, and lead calls to it or away. For
 * the event loop's use, which each of these may keep waiting while threads are held. */
#pragma once

#include "base/error.h"

#include <event2/event.h>

struct injector;
struct process;
struct injecting;

struct injecting *injecting_new(const struct injector *injector, struct process *process,
                                struct event_base *loop);
void injecting_free(struct injecting *injecting);

/* Takes the next step that is due, if any. A program that is still starting is tried again later,
 * and a refusal becomes a note; with an error to set, it waits a little and then fails. */
bool injecting_update(struct injecting *injecting, GError **error);
/* Redirects what has come to lead past the sampler, and returns true if anything had. */
bool injecting_verify(struct injecting *injecting);
/* Restores all that was redirected. */
void injecting_withdraw(struct injecting *injecting);
/* The process has called exec. */
void injecting_forget(struct injecting *injecting);
