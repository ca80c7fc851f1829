#include "serve/web_routes.h"

#include "report/format.h"
#include "report/hide_native.h"
#include "report/timeline.h"
#include "serve/metrics.h"

#include <stdlib.h>
#include <string.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum document {
    DOCUMENT_PAGE,
    DOCUMENT_METRICS,
    DOCUMENT_PROFILE,
    DOCUMENT_HEALTH,
    DOCUMENTS,
};

struct web_routes {
    struct report_options options;
    struct timeline *timeline;
    struct snapshot *snapshot; /* NULL before the first */
    int64_t updated_us;
    uint64_t oom_kills;
    GBytes *bodies[DOCUMENTS]; /* of this snapshot, as far as they were asked for */
};

static void write_page(FILE *out, const struct web_routes *routes)
{
    hide_native_and_write(html_write, out, routes->snapshot, &routes->options);
}

static void write_metrics(FILE *out, const struct web_routes *routes)
{
    metrics_write(out, routes->snapshot, routes->oom_kills);
}

/* A store would count what an exited process held as still in use. */
static void write_profile(FILE *out, const struct web_routes *routes)
{
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    for (guint i = 0; i < routes->snapshot->processes->len; i++) {
        struct process_snapshot *process = routes->snapshot->processes->pdata[i];
        if (!process->exited)
            g_ptr_array_add(running, process);
    }
    struct snapshot view = *routes->snapshot;
    view.processes = running;
    hide_native_and_write(pprof_write, out, &view, &routes->options);
}

static void write_health(FILE *out, G_GNUC_UNUSED const struct web_routes *routes)
{
    fputs("ok\n", out);
}

static const struct {
    const char *paths[3]; /* ends with NULL */
    const char *content_type;
    void (*write)(FILE *out, const struct web_routes *routes);
} documents[DOCUMENTS] = {
    [DOCUMENT_PAGE] = {{"/"}, "text/html; charset=utf-8", write_page},
    [DOCUMENT_METRICS] = {{"/metrics"}, "text/plain; version=0.0.4; charset=utf-8", write_metrics},
    /* Parca and Pyroscope ask for the second, unless told otherwise. */
    [DOCUMENT_PROFILE] = {{"/debug/pprof/heap", "/debug/pprof/allocs"},
                          "application/octet-stream",
                          write_profile},
    [DOCUMENT_HEALTH] = {{"/healthz"}, PLAIN_TEXT, write_health},
};

struct web_routes *web_routes_new(const struct report_options *options)
{
    struct web_routes *routes = g_new0(struct web_routes, 1);
    routes->options = *options;
    routes->options.timeline = routes->timeline = timeline_new();
    routes->options.hide_addresses = true;
    return routes;
}

static void forget_snapshot(struct web_routes *routes)
{
    g_clear_pointer(&routes->snapshot, snapshot_unref);
    for (size_t i = 0; i < DOCUMENTS; i++)
        g_clear_pointer(&routes->bodies[i], g_bytes_unref);
}

void web_routes_free(struct web_routes *routes)
{
    forget_snapshot(routes);
    timeline_free(routes->timeline);
    g_free(routes);
}

/* Snapshots share a process that has exited, for as long as they show it. */
static uint64_t new_oom_kills(const struct snapshot *now, const struct snapshot *before)
{
    uint64_t kills = 0;
    for (guint i = 0; i < now->processes->len; i++) {
        const struct process_snapshot *process = now->processes->pdata[i];
        kills +=
            process->oom_killed && !(before && g_ptr_array_find(before->processes, process, NULL));
    }
    return kills;
}

void web_routes_update(struct web_routes *routes, struct snapshot *snapshot, int64_t now_us)
{
    routes->oom_kills += new_oom_kills(snapshot, routes->snapshot);
    forget_snapshot(routes);
    routes->snapshot = snapshot_ref(snapshot);
    routes->updated_us = now_us;
    timeline_add(routes->timeline, snapshot);
}

struct web_answer web_answer_text(enum web_status status, const char *text)
{
    return (struct web_answer){status, PLAIN_TEXT, g_bytes_new_static(text, strlen(text))};
}

static GBytes *make_body(const struct web_routes *routes, enum document document)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    documents[document].write(out, routes);
    bool whole = !ferror(out);
    if (fclose(out) == 0 && whole)
        return g_bytes_new_with_free_func(text, size, free, text);
    free(text);
    return NULL;
}

/* To Go, that asks for the change over so many seconds. */
static bool asks_for_change(const char *query)
{
    return query && (g_str_has_prefix(query, "seconds=") || strstr(query, "&seconds="));
}

struct web_answer web_routes_answer(struct web_routes *routes, const char *path, const char *query,
                                    int64_t now_us)
{
    enum document document = 0;
    while (document < DOCUMENTS && !g_strv_contains(documents[document].paths, path ? path : ""))
        document++;
    if (document == DOCUMENTS)
        return web_answer_text(WEB_NOT_FOUND,
                               "Not found. Try /, /metrics, /debug/pprof/heap or /healthz.\n");
    if (document == DOCUMENT_PROFILE && asks_for_change(query))
        return web_answer_text(WEB_BAD_REQUEST, "A profile is of one moment. For a change, fetch "
                                                "two and give pprof the first with -diff_base.\n");
    if (!routes->snapshot)
        return web_answer_text(WEB_UNAVAILABLE, "The first reading is not done yet.\n");
    /* The page shows its own time. */
    if (document != DOCUMENT_PAGE &&
        now_us - routes->updated_us > WEB_STALE_SECONDS * G_TIME_SPAN_SECOND)
        return web_answer_text(
            WEB_UNAVAILABLE, "There has been no reading for " G_STRINGIFY(
                                 WEB_STALE_SECONDS) " seconds. Is the tracer's output blocked?\n");
    if (!routes->bodies[document] && !(routes->bodies[document] = make_body(routes, document)))
        return web_answer_text(WEB_UNAVAILABLE, "The tracer is out of memory.\n");
    return (struct web_answer){WEB_OK, documents[document].content_type,
                               g_bytes_ref(routes->bodies[document])};
}
