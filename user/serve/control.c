#include "serve/control.h"

#include "base/error.h"
#include "serve/control_address.h"
#include "serve/control_request.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_CLIENTS 32
#define PATIENCE_SECONDS 30

enum stage {
    STAGE_READING,
    STAGE_QUEUED,  /* a snapshot was already under way, and would be too old for it */
    STAGE_WAITING, /* for the snapshot under way */
    STAGE_WRITING,
    STAGE_SEEING_OFF, /* it asked for the shutdown */
};

struct client {
    struct control *control;
    struct bufferevent *stream;
    enum stage stage;
    struct request request;
};

struct control {
    struct control_handlers handlers;
    const struct report_options *options;
    struct evconnlistener *listener;
    GPtrArray *clients;
    bool snapshot_requested;
    struct snapshot *baseline;
};

static void client_free(void *data)
{
    struct client *client = data;
    bufferevent_free(client->stream);
    g_free(client);
}

static void drop(struct client *client)
{
    g_ptr_array_remove(client->control->clients, client);
}

static bool write_pids(const struct control *control, FILE *out)
{
    g_autoptr(GArray) pids = control->handlers.list_pids(control->handlers.context);
    for (guint i = 0; i < pids->len; i++)
        fprintf(out, "%d\n", g_array_index(pids, pid_t, i));
    return true;
}

static bool perform(struct client *client, struct snapshot *snapshot, FILE *out, GError **error)
{
    struct control *control = client->control;
    const struct request *request = &client->request;
    switch (request->action) {
    case ACTION_PIDS:
        return write_pids(control, out);
    case ACTION_LEVEL:
        fprintf(out, "Level is now %s\n", level_name(request->level));
        return control->handlers.set_level(control->handlers.context, request->pid, request->level,
                                           error);
    case ACTION_SHUTDOWN:
        client->stage = STAGE_SEEING_OFF;
        fputs("Native memory tracking has been turned off\n", out);
        return true;
    case ACTION_BASELINE:
        g_clear_pointer(&control->baseline, snapshot_unref);
        control->baseline = snapshot_ref(snapshot);
        fputs("Baseline taken\n", out);
        return true;
    default:
        return request_answer(request, snapshot, control->baseline, control->options, out, error);
    }
}

static void send_error(struct client *client, const char *message)
{
    client->stage = STAGE_WRITING;
    evbuffer_add_printf(bufferevent_get_output(client->stream), "error %zu\n%s", strlen(message),
                        message);
}

static ssize_t add_to_body(void *body, const char *text, size_t size)
{
    return evbuffer_add(body, text, size) == 0 ? (ssize_t)size : 0;
}

/* An answer can be hundreds of megabytes, so it is never copied. */
static void answer(struct client *client, struct snapshot *snapshot)
{
    g_autoptr(GError) error = NULL;
    struct evbuffer *body = evbuffer_new(), *output = bufferevent_get_output(client->stream);
    FILE *out = fopencookie(body, "w", (cookie_io_functions_t){.write = add_to_body});
    client->stage = STAGE_WRITING;
    bool done = out && perform(client, snapshot, out, &error) && !ferror(out);
    if (!out || fclose(out) != 0 || !done) {
        send_error(client, error ? error->message : "the tracer is out of memory");
    } else {
        evbuffer_add_printf(output, "ok %zu\n", evbuffer_get_length(body));
        evbuffer_add_buffer(output, body);
    }
    evbuffer_free(body);
}

static void request_snapshot_for_queued(struct control *control)
{
    if (control->snapshot_requested)
        return;
    for (guint i = 0; i < control->clients->len; i++) {
        struct client *client = control->clients->pdata[i];
        if (client->stage == STAGE_QUEUED) {
            client->stage = STAGE_WAITING;
            control->snapshot_requested = true;
        }
    }
    if (control->snapshot_requested)
        control->handlers.request_snapshot(control->handlers.context);
}

void control_deliver(struct control *control, struct snapshot *snapshot)
{
    for (guint i = 0; i < control->clients->len; i++) {
        struct client *client = control->clients->pdata[i];
        if (client->stage == STAGE_WAITING)
            answer(client, snapshot);
    }
    control->snapshot_requested = false;
    request_snapshot_for_queued(control);
}

static void on_readable(struct bufferevent *stream, void *context)
{
    struct client *client = context;
    struct evbuffer *input = bufferevent_get_input(stream);
    g_autofree char *line = evbuffer_readln(input, NULL, EVBUFFER_EOL_CRLF);
    if (!line && evbuffer_get_length(input) < CONTROL_MAX_REQUEST)
        return;
    bufferevent_disable(stream, EV_READ);

    g_autoptr(GError) error = NULL;
    if (!line || !request_parse(line, &client->request, &error)) {
        send_error(client, error ? error->message : "the request is too long");
    } else if (client->request.action == ACTION_PIDS || client->request.action == ACTION_LEVEL ||
               client->request.action == ACTION_SHUTDOWN) {
        answer(client, NULL);
    } else {
        client->stage = STAGE_QUEUED;
        request_snapshot_for_queued(client->control);
    }
}

static void on_written(G_GNUC_UNUSED struct bufferevent *stream, void *context)
{
    struct client *client = context;
    const struct control_handlers *handlers = &client->control->handlers;
    if (client->stage == STAGE_SEEING_OFF)
        handlers->shut_down(handlers->context);
    else if (client->stage == STAGE_WRITING)
        drop(client);
}

static void on_broken(G_GNUC_UNUSED struct bufferevent *stream, G_GNUC_UNUSED short what,
                      void *context)
{
    drop(context);
}

static void on_connection(struct evconnlistener *listener, int fd,
                          G_GNUC_UNUSED struct sockaddr *address, G_GNUC_UNUSED int length,
                          void *context)
{
    struct control *control = context;
    struct ucred peer;
    struct bufferevent *stream = NULL;
    /* A stranger is not read from, and holds none of the places. */
    if (control_peer_is_trusted(fd, &peer) && control->clients->len < MAX_CLIENTS)
        stream =
            bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE);
    if (!stream) {
        close(fd);
        return;
    }
    struct client *client = g_new0(struct client, 1);
    client->control = control;
    client->stream = stream;
    g_ptr_array_add(control->clients, client);

    const struct timeval patience = {PATIENCE_SECONDS, 0};
    bufferevent_setcb(stream, on_readable, on_written, on_broken, client);
    bufferevent_set_timeouts(stream, &patience, &patience);
    bufferevent_enable(stream, EV_READ);
}

struct control *control_open(struct event_base *base, const struct control_handlers *handlers,
                             const struct report_options *options, GError **error)
{
    struct control *control = g_new0(struct control, 1);
    struct control_address address = control_address_new();
    control->listener = evconnlistener_new_bind(
        base, on_connection, control, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1,
        (struct sockaddr *)&address.socket, (int)address.length);
    if (!control->listener) {
        fail(error, "cannot open the socket for `nmt-bpf ctl`: %s", g_strerror(errno));
        g_free(control);
        return NULL;
    }
    control->handlers = *handlers;
    control->options = options;
    control->clients = g_ptr_array_new_with_free_func(client_free);
    return control;
}

void control_close(struct control *control)
{
    evconnlistener_free(control->listener);
    /* libevent closes a socket only when its loop next runs, which may be never. */
    for (guint i = 0; i < control->clients->len; i++)
        shutdown(bufferevent_getfd(((struct client *)control->clients->pdata[i])->stream),
                 SHUT_RDWR);
    g_ptr_array_unref(control->clients);
    g_clear_pointer(&control->baseline, snapshot_unref);
    g_free(control);
}
