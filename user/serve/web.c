#include "serve/web.h"

#include "base/error.h"
#include "serve/web_clients.h"
#include "serve/web_routes.h"

#include <errno.h>
#include <event2/event.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#define NICENESS 10

struct web {
    union web_address address;
    char *url;
    struct event_base *loop;
    struct evhttp *server;
    struct web_clients *clients;
    struct web_routes *routes;
    struct event *news;
    struct snapshot *_Atomic published; /* and not yet taken by the thread */
    GThread *thread;
};

static void on_request(struct evhttp_request *request, void *context)
{
    struct web *web = context;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    struct web_answer answer =
        web_address_serves_host(&web->address, evhttp_request_get_host(request))
            ? web_routes_answer(web->routes, evhttp_uri_get_path(uri), evhttp_uri_get_query(uri),
                                g_get_monotonic_time())
            : web_answer_text(WEB_FORBIDDEN,
                              "On loopback, ask for localhost or an IP address, not a name.\n");
    web_clients_reply(web->clients, request, answer.status, answer.content_type, answer.body);
    g_bytes_unref(answer.body);
}

static void on_news(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    struct web *web = context;
    g_autoptr(Snapshot) snapshot = atomic_exchange(&web->published, NULL);
    if (snapshot)
        web_routes_update(web->routes, snapshot, g_get_monotonic_time());
}

void web_publish(struct web *web, struct snapshot *snapshot)
{
    struct snapshot *skipped = atomic_exchange(&web->published, snapshot_ref(snapshot));
    g_clear_pointer(&skipped, snapshot_unref);
    event_active(web->news, 0, 0);
}

static void *serve(void *context)
{
    /* Where cores are short, the target and the threads that trace it come first. */
    setpriority(PRIO_PROCESS, gettid(), MAX(getpriority(PRIO_PROCESS, gettid()), NICENESS));
    event_base_dispatch(((struct web *)context)->loop);
    return NULL;
}

static const char *advice(int cause)
{
    switch (cause) {
    case EADDRINUSE:
        return "; choose another port";
    case EADDRNOTAVAIL:
        return "; give one of this machine's addresses, or 0.0.0.0 for all of them";
    case EACCES:
        return "; choose a port above 1023";
    default:
        return "";
    }
}

struct web *web_open(const union web_address *address, const struct report_options *options,
                     GError **error)
{
    struct event_base *loop = event_base_new();
    struct evconnlistener *listener = evconnlistener_new_bind(
        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, &address->any, sizeof *address);
    if (!listener) {
        int cause = errno;
        g_autofree char *text = web_address_text(address);
        fail(error, "cannot listen on %s: %s%s", text, g_strerror(cause), advice(cause));
        event_base_free(loop);
        return NULL;
    }
    struct web *web = g_new0(struct web, 1);
    getsockname(evconnlistener_get_fd(listener), &web->address.any, &(socklen_t){sizeof *address});
    g_autofree char *bound = web_address_text(&web->address);
    web->url = g_strdup_printf("http://%s/", bound);
    web->loop = loop;
    web->server = evhttp_new(loop);
    web->clients = web_clients_new(web->server, listener);
    web->routes = web_routes_new(options);
    web->news = event_new(loop, -1, 0, on_news, web);
    evhttp_set_allowed_methods(web->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_gencb(web->server, on_request, web);
    web->thread = g_thread_new("web", serve, web);
    return web;
}

void web_close(struct web *web)
{
    /* Unlike a break, this is not lost on a loop that has yet to start. */
    event_base_loopexit(web->loop, NULL);
    g_thread_join(web->thread);
    on_news(-1, 0, web);
    evhttp_free(web->server);
    web_clients_free(web->clients);
    web_routes_free(web->routes);
    event_free(web->news);
    event_base_free(web->loop);
    g_free(web->url);
    g_free(web);
}

const char *web_url(const struct web *web)
{
    return web->url;
}
