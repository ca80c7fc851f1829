/* What each path answers. A body is made when it is first asked for, and at most once for each
 * snapshot. Times are in microseconds, on any one clock. For one thread's use. */
#pragma once

#include "report/options.h"
#include "snapshot/snapshot.h"

/* Past this age, a snapshot is no longer given out as the present. */
#define WEB_STALE_SECONDS 120

enum web_status {
    WEB_OK = 200,
    WEB_BAD_REQUEST = 400,
    WEB_FORBIDDEN = 403,
    WEB_NOT_FOUND = 404,
    WEB_UNAVAILABLE = 503,
};

struct web_answer {
    enum web_status status;
    const char *content_type;
    GBytes *body; /* the caller's reference */
};

/* The text must be a constant. */
struct web_answer web_answer_text(enum web_status status, const char *text);

struct web_routes;

struct web_routes *web_routes_new(const struct report_options *options);
void web_routes_free(struct web_routes *routes);

/* Takes its own reference. */
void web_routes_update(struct web_routes *routes, struct snapshot *snapshot, int64_t now_us);

/* The path and the query may be NULL. */
struct web_answer web_routes_answer(struct web_routes *routes, const char *path, const char *query,
                                    int64_t now_us);
