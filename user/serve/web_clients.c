#include "serve/web_clients.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdbool.h>

#define MAX_CLIENTS 64
#define MAX_SECONDS 30
#define MAX_HEADER_BYTES (32 << 10) /* a browser sends the cookies of everything on localhost */
#define MAX_INPUT_BYTES (64 << 10)
#define MAX_BODY_BYTES (64 << 20) /* of all the answers under way, the newest apart */
#define ACCEPT_PAUSE_US 2000

struct client {
    struct bufferevent *stream;
    int64_t deadline_us;
    size_t input_bytes;
    GBytes *body; /* or NULL */
};

struct web_clients {
    struct evconnlistener *listener;
    struct event *resume, *sweep;
    GPtrArray *all; /* oldest first */
};

/* Freeing a stream clears its callbacks; our reference keeps the rest. */
static bool has_ended(const struct client *client)
{
    bufferevent_event_cb on_event;
    bufferevent_getcb(client->stream, NULL, NULL, &on_event, NULL);
    return !on_event;
}

/* The server frees a connection that has failed. */
static void cut_off(struct client *client, int options)
{
    bufferevent_trigger_event(client->stream, BEV_EVENT_READING | BEV_EVENT_ERROR, options);
}

/* The server's own limits do not hold within a chunk's header, or while it is answering. */
static void on_input(G_GNUC_UNUSED struct evbuffer *input, const struct evbuffer_cb_info *change,
                     void *context)
{
    struct client *client = context;
    client->input_bytes += change->n_added;
    if (change->n_added && client->input_bytes > MAX_INPUT_BYTES) {
        bufferevent_disable(client->stream, EV_READ);
        cut_off(client, BEV_TRIG_DEFER_CALLBACKS);
    }
}

static void client_free(void *data)
{
    struct client *client = data;
    evbuffer_remove_cb(bufferevent_get_input(client->stream), on_input, client);
    cut_off(client, 0);
    bufferevent_decref(client->stream);
    g_clear_pointer(&client->body, g_bytes_unref);
    g_free(client);
}

static void sweep(struct web_clients *clients)
{
    int64_t now_us = g_get_monotonic_time();
    for (guint i = clients->all->len; i-- > 0;) {
        const struct client *client = clients->all->pdata[i];
        if (has_ended(client) || now_us > client->deadline_us)
            g_ptr_array_remove_index(clients->all, i);
    }
}

static void on_sweep(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    struct web_clients *clients = context;
    sweep(clients);
    if (!clients->all->len)
        event_del(clients->sweep);
}

static void on_resume(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what, void *context)
{
    evconnlistener_enable(((struct web_clients *)context)->listener);
}

static struct bufferevent *on_connection(struct event_base *loop, void *context)
{
    struct web_clients *clients = context;
    /* The pause also lets the loop close what was cut off. The others wait in the kernel. */
    evconnlistener_disable(clients->listener);
    event_add(clients->resume, &(struct timeval){.tv_usec = ACCEPT_PAUSE_US});
    sweep(clients);
    if (clients->all->len == MAX_CLIENTS)
        g_ptr_array_remove_index(clients->all, 0);
    if (!event_pending(clients->sweep, EV_TIMEOUT, NULL))
        event_add(clients->sweep, &(struct timeval){.tv_sec = 1});

    struct client *client = g_new0(struct client, 1);
    client->stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    client->deadline_us = g_get_monotonic_time() + MAX_SECONDS * G_TIME_SPAN_SECOND;
    bufferevent_incref(client->stream);
    evbuffer_add_cb(bufferevent_get_input(client->stream), on_input, client);
    g_ptr_array_add(clients->all, client);
    return client->stream;
}

/* Out of descriptors, the listener stays readable, and the loop would spin. */
static void on_accept_error(G_GNUC_UNUSED struct evconnlistener *listener,
                            G_GNUC_UNUSED void *context)
{
    g_usleep(100 * G_TIME_SPAN_MILLISECOND);
}

struct web_clients *web_clients_new(struct evhttp *server, struct evconnlistener *listener)
{
    struct event_base *loop = evconnlistener_get_base(listener);
    struct web_clients *clients = g_new(struct web_clients, 1);
    *clients = (struct web_clients){
        .listener = listener,
        .resume = evtimer_new(loop, on_resume, clients),
        .sweep = event_new(loop, -1, EV_PERSIST, on_sweep, clients),
        .all = g_ptr_array_new_with_free_func(client_free),
    };
    evhttp_set_bevcb(server, on_connection, clients);
    evhttp_set_max_headers_size(server, MAX_HEADER_BYTES);
    evhttp_bind_listener(server, listener);
    evconnlistener_set_error_cb(listener, on_accept_error);
    return clients;
}

void web_clients_free(struct web_clients *clients)
{
    g_ptr_array_unref(clients->all);
    event_free(clients->resume);
    event_free(clients->sweep);
    g_free(clients);
}

/* Slow readers keep the bodies of earlier readings alive. */
static void limit_bodies(struct web_clients *clients, GBytes *newest)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    g_hash_table_add(kept, newest);
    size_t bytes = 0;
    for (guint i = clients->all->len; i-- > 0;) {
        GBytes *body = ((struct client *)clients->all->pdata[i])->body;
        if (!body || g_hash_table_contains(kept, body))
            continue;
        bytes += g_bytes_get_size(body);
        if (bytes > MAX_BODY_BYTES)
            g_ptr_array_remove_index(clients->all, i);
        else
            g_hash_table_add(kept, body);
    }
}

void web_clients_reply(struct web_clients *clients, struct evhttp_request *request, int status,
                       const char *content_type, GBytes *body)
{
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    for (guint i = 0; i < clients->all->len; i++) {
        struct client *client = clients->all->pdata[i];
        if (client->stream == stream)
            client->body = g_bytes_ref(body);
    }
    limit_bodies(clients, body);

    size_t size;
    const void *bytes = g_bytes_get_data(body, &size);
    g_autofree char *length = g_strdup_printf("%zu", size);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", content_type);
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "Connection", "close");
    /* The client's reference outlives its connection. */
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), bytes, size, NULL, NULL);
    evhttp_send_reply(request, status, NULL, NULL);
}
