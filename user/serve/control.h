/* The socket on which a tracer answers `nmt-bpf ctl` and `nmt-bpf map`. It serves only root and the
 * tracer's owner. Everything here, the handlers included, runs on the event loop's thread. */
#pragma once

#include "report/options.h"
#include "snapshot/snapshot.h"

#include <event2/event.h>

struct control_handlers {
    /* Asks for a snapshot that holds every event so far. Answer later, with control_deliver();
     * until then it is not called again. */
    void (*request_snapshot)(void *context);
    /* For one process, or with pid 0 for all. The new level is in force when it returns. */
    bool (*set_level)(void *context, pid_t pid, enum level level, GError **error);
    /* The client waits until control_close(), so call that as soon as the probes are out. */
    void (*shut_down)(void *context);
    /* A new array of the pid_t of every process being traced. */
    GArray *(*list_pids)(void *context);
    void *context;
};

struct control;

/* Copies the handlers. The options are the defaults for answers, and must outlive it. */
struct control *control_open(struct event_base *base, const struct control_handlers *handlers,
                             const struct report_options *options, GError **error);
void control_close(struct control *control);

/* Answers those who waited. Takes its own reference to the snapshot if it keeps it. */
void control_deliver(struct control *control, struct snapshot *snapshot);
