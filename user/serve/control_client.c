#include "serve/control_client.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ROLL_CALL_SECONDS 5
#define ANSWER_SECONDS 120

static int connect_to(const struct control_address *address, struct ucred *peer, GError **error)
{
    /* Without blocking, since a stranger's listener could keep us waiting for ever. */
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address->socket, address->length) < 0)
        fail(error, "cannot reach a tracer: %s", g_strerror(errno));
    else if (!control_peer_is_trusted(fd, peer))
        fail(error, "pid %d listens as user %u; to ask it, run as that user", peer->pid, peer->uid);
    else if (fcntl(fd, F_SETFL, 0) == 0 || fail(error, "%s", g_strerror(errno)))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool receive_all(int fd, int seconds, GString *reply)
{
    struct timeval patience = {seconds, 0};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    char chunk[65536];
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(recv(fd, chunk, sizeof chunk, 0))) > 0)
        g_string_append_len(reply, chunk, size);
    return size == 0 || errno != EAGAIN;
}

static bool unwrap(GString *reply, pid_t tracer, GError **error)
{
    bool refused = g_str_has_prefix(reply->str, "error ");
    char *body = strchr(reply->str, ' ');
    guint64 size = body ? g_ascii_strtoull(body, &body, 10) : 0;
    if (reply->len == 0)
        return fail(
            error,
            "the tracer with pid %d hung up; it answers only root and its owner, so try sudo",
            tracer);
    if (!body || *body != '\n' || size != reply->len - (size_t)(body + 1 - reply->str))
        return fail(error, "the tracer with pid %d ended in the middle of its answer", tracer);
    g_string_erase(reply, 0, body + 1 - reply->str);
    return !refused || fail(error, "%s", reply->str);
}

static bool exchange(const struct control_address *address, const char *request, int seconds,
                     GString *reply, struct ucred *peer, GError **error)
{
    int fd = connect_to(address, peer, error);
    if (fd < 0)
        return false;
    g_autofree char *line = g_strconcat(request, "\n", NULL);
    bool in_time =
        send(fd, line, strlen(line), MSG_NOSIGNAL) < 0 || receive_all(fd, seconds, reply);
    close(fd);
    if (!in_time)
        return fail(error, "the tracer with pid %d did not answer in %d s; is it stopped?",
                    peer->pid, seconds);
    return unwrap(reply, peer->pid, error);
}

bool control_ask(const struct control_address *address, const char *request, FILE *out,
                 GError **error)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    struct ucred peer;
    if (!exchange(address, request, ANSWER_SECONDS, reply, &peer, error))
        return false;
    return (fwrite(reply->str, 1, reply->len, out) == reply->len && fflush(out) == 0) ||
           fail(error, "cannot write the answer: %s", g_strerror(errno));
}

/* A tracer's own pid picks it too, for when two trace the same process. */
static bool is_wanted(struct found_tracer *tracer, pid_t pid, GString *candidates, GError **error)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    struct ucred peer;
    if (!exchange(&tracer->address, "pids", ROLL_CALL_SECONDS, reply, &peer, error))
        return false;
    tracer->pid = peer.pid;
    g_auto(GStrv) pids = g_strsplit(g_strchomp(reply->str), "\n", -1);
    g_autofree char *wanted = g_strdup_printf("%d", pid);
    if (pid && pid != peer.pid && !g_strv_contains((const char *const *)pids, wanted))
        return false;
    g_string_append_printf(candidates, "%s%d (tracing %s%s)", candidates->len ? ", " : "", peer.pid,
                           pids[0] ? pids[0] : "nothing", pids[0] && pids[1] ? " and more" : "");
    return true;
}

bool control_find(pid_t pid, struct found_tracer *tracer, GError **error)
{
    g_autoptr(GArray) addresses = control_address_list();
    g_autoptr(GString) candidates = g_string_new(NULL);
    g_autoptr(GError) obstacle = NULL;
    unsigned found = 0;
    for (guint i = 0; i < addresses->len; i++) {
        struct found_tracer each = {.address = g_array_index(addresses, struct control_address, i)};
        if (is_wanted(&each, pid, candidates, obstacle ? NULL : &obstacle)) {
            *tracer = each;
            found++;
        }
    }
    if (found > 1)
        return fail(error, "there are %u tracers: %s; pick one with -p, by its pid or its target's",
                    found, candidates->str);
    if (!found && obstacle)
        return fail(error, "found no tracer to ask: %s", obstacle->message);
    if (!found && pid)
        return fail(error, "pid %d is not being traced; start a tracer with `nmt-bpf -p %d`", pid,
                    pid);
    return found || fail(error, "no tracer is running; start one with `nmt-bpf -p PID`");
}
