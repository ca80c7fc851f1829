#include "symbols/worker.h"

#include "base/error.h"
#include "symbols/debuginfod.h"
#include "symbols/reader/reader.h"
#include "target/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKER_NAME "nmt-bpf-worker"

enum {
    MAX_REPLY_BYTES = 256 << 20,
    PROGRESS_MS = 250
};

static const struct {
    const char *name;
    void (*serve)(const void *request, size_t size);
} workers[] = {
    [WORKER_READER] = {"read-names", reader_serve},
    [WORKER_DEBUGINFOD] = {"debuginfod", debuginfod_serve},
};

/* A constructor, so that every program that links the symbolizer can be its own worker. It may run
 * before GLib's, so a worker must do without quarks, and hence without GError. */
__attribute__((constructor)) static void serve_if_worker(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[0], WORKER_NAME) != 0)
        return;
    prctl(PR_SET_NAME, WORKER_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    off_t size = lseek(STDIN_FILENO, 0, SEEK_END);
    const void *request = mmap(NULL, size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(workers) && request != MAP_FAILED; i++)
        if (strcmp(argv[1], workers[i].name) == 0)
            workers[i].serve(request, size);
    fflush(stdout);
    _exit(0);
}

/* Ctrl-C reaches the whole process group, and the last report still needs its names. */
static void block_all_but_the_watchdog(posix_spawnattr_t *attributes)
{
    sigset_t blocked, watchdog;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPROF);
    sigemptyset(&watchdog);
    sigaddset(&watchdog, SIGPROF);
    posix_spawnattr_setsigmask(attributes, &blocked);
    posix_spawnattr_setsigdefault(attributes, &watchdog);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

/* Not fork: while the copy lived, every page that the ledger wrote would be held twice. */
static bool spawn(const struct worker_job *job, int output, pid_t *pid)
{
    autoclose int input = memfd_create("request", MFD_CLOEXEC);
    if (input < 0 || write(input, job->request->data, job->request->len) != job->request->len)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    for (size_t i = 0; i < job->fd_count; i++)
        if (job->fds[i] >= 0)
            posix_spawn_file_actions_adddup2(&actions, job->fds[i], job->fds[i]);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    block_all_but_the_watchdog(&attributes);
    char *argv[] = {WORKER_NAME, (char *)workers[job->kind].name, NULL};
    int cause = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = cause;
    return cause == 0;
}

static void collect(int fd, int max_seconds, struct progress *progress, GByteArray *reply)
{
    int64_t deadline = g_get_monotonic_time() + (int64_t)max_seconds * G_USEC_PER_SEC;
    while (reply->len < MAX_REPLY_BYTES) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PROGRESS_MS) > 0) {
            uint8_t buffer[16384];
            ssize_t count = read(fd, buffer, sizeof buffer);
            if (count <= 0)
                break;
            g_byte_array_append(reply, buffer, count);
        } else if (g_get_monotonic_time() > deadline) {
            break;
        }
        progress_update(progress);
    }
}

GByteArray *worker_run(const struct worker_job *job, struct progress *progress, GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid;
    bool started = pipe2(ends, O_CLOEXEC) == 0 && spawn(job, ends[1], &pid);
    autoclose int from_worker = ends[0];
    file_close(&ends[1]);
    if (!started) {
        fail(error, "cannot start a process: %s", g_strerror(errno));
        return NULL;
    }
    GByteArray *reply = g_byte_array_new();
    collect(from_worker, job->max_seconds, progress, reply);
    kill(pid, SIGKILL);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return reply;
}
