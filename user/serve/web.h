/* --listen: metrics, profiles and the HTML report over HTTP. A thread of its own answers from the
 * last snapshot that it was given, so no client can start a reading or hold one up. */
#pragma once

#include "report/options.h"
#include "serve/web_address.h"
#include "snapshot/snapshot.h"

struct web;

/* libevent must be set up for threads. What the options point to must outlive the server. */
struct web *web_open(const union web_address *address, const struct report_options *options,
                     GError **error);
void web_close(struct web *web);

/* With the port that the kernel chose, if it was asked for port 0. */
const char *web_url(const struct web *web);

/* Takes its own reference, and never waits for the server. */
void web_publish(struct web *web, struct snapshot *snapshot);
