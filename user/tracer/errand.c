#include "tracer/errand.h"

#include <glib.h>

struct call {
    errand *run;
    void *context;
};

static void make_call(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    g_autofree struct call *call = data;
    call->run(call->context);
}

void errand_send(struct event_base *loop, errand *run, void *context)
{
    struct call call = {run, context};
    event_base_once(loop, -1, EV_TIMEOUT, make_call, g_memdup2(&call, sizeof call), NULL);
}
