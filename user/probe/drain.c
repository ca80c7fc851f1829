#include "probe/drain.h"

#include "probe/private.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define BATCH_SIZE 65536
#define POLL_MS 50
#define BACKLOG_WAIT_US 1000
#define DRAIN_NICENESS (-15)

struct drain {
    struct shared_state *shared;
    struct ring_buffer *ring;
    size_t ring_size;
    void (*deliver)(struct batch *batch, void *context);
    void *context;
    size_t max_backlog, backlog;
    GThread *thread;
    int stop_signal;

    GMutex lock; /* the ring has one consumer at a time */
    struct batch *batch;
    size_t allowance; /* the bytes that this round may still take */
    uint64_t losses;
};

static struct batch *batch_new(size_t capacity)
{
    struct batch *batch = g_malloc(sizeof *batch + capacity);
    *batch = (struct batch){.capacity = capacity};
    return batch;
}

static void hand_over(struct drain *drain)
{
    struct batch *batch = g_steal_pointer(&drain->batch);
    batch->time_ms = g_get_monotonic_time() / 1000;
    batch->losses = drain->losses;
    __atomic_add_fetch(&drain->backlog, batch->capacity, __ATOMIC_RELAXED);
    drain->deliver(batch, drain->context);
}

static int copy_event(void *context, void *event, size_t size)
{
    struct drain *drain = context;
    uint64_t length = size;
    size_t needed = sizeof length + ((size + 7) & ~7UL);
    if (drain->batch && drain->batch->size + needed > drain->batch->capacity)
        hand_over(drain);
    if (!drain->batch)
        drain->batch = batch_new(MAX(needed, BATCH_SIZE));

    char *place = drain->batch->bytes + drain->batch->size;
    memcpy(place, &length, sizeof length);
    memcpy(place + sizeof length, event, size);
    drain->batch->size += needed;
    drain->allowance -= MIN(needed, drain->allowance);
    return drain->allowance ? 0 : -ENOSPC;
}

/* One ring's worth is all that was there at the start, however fast more arrives. */
void drain_now(struct drain *drain)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&drain->lock);
    uint64_t losses = __atomic_load_n(&drain->shared->losses, __ATOMIC_ACQUIRE);
    drain->allowance = drain->ring_size;
    ring_buffer__consume(drain->ring);
    __atomic_store_n(&drain->shared->wakeup_sent, false, __ATOMIC_RELAXED);
    if (losses != drain->losses && !drain->batch)
        drain->batch = batch_new(0);
    drain->losses = losses;
    if (drain->batch)
        hand_over(drain);
}

static void *run(void *data)
{
    struct drain *drain = data;
    /*
     * Copies of stacks can fill the ring within one time slice of a busy machine. This thread only
     * moves bytes, and sleeps once the backlog is full, so it may run in real time, just above
     * the booking thread in a hurry. Niceness is what counts in a cgroup with no real-time budget.
     */
    setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 2});
    int poller = ring_buffer__epoll_fd(drain->ring);
    for (;;) {
        struct epoll_event ready;
        if (epoll_wait(poller, &ready, 1, POLL_MS) == 1 && ready.data.fd == drain->stop_signal)
            return NULL;
        if (__atomic_load_n(&drain->backlog, __ATOMIC_RELAXED) < drain->max_backlog)
            drain_now(drain);
        else
            g_usleep(BACKLOG_WAIT_US);
    }
}

/* The ring stays readable while a busy target fills it. Waiting on edges makes the thread sleep
 * until the probes wake it, rather than chase them event by event. */
static bool watch_edges(struct drain *drain, int ring)
{
    int poller = ring_buffer__epoll_fd(drain->ring);
    struct epoll_event edge = {.events = EPOLLIN | EPOLLET, .data.fd = ring};
    struct epoll_event stop = {.events = EPOLLIN, .data.fd = drain->stop_signal};
    return !epoll_ctl(poller, EPOLL_CTL_MOD, ring, &edge) &&
           !epoll_ctl(poller, EPOLL_CTL_ADD, drain->stop_signal, &stop);
}

struct drain *drain_start(struct probes *probes, size_t max_backlog,
                          void (*deliver)(struct batch *batch, void *context), void *context,
                          GError **error)
{
    struct drain *drain = g_new0(struct drain, 1);
    int ring = bpf_map__fd(probes->bpf->maps.ring);
    drain->shared = probes_shared(probes);
    drain->ring_size = bpf_map__max_entries(probes->bpf->maps.ring);
    drain->deliver = deliver;
    drain->context = context;
    drain->max_backlog = max_backlog;
    drain->stop_signal = eventfd(0, EFD_CLOEXEC);
    drain->ring = ring_buffer__new(ring, copy_event, drain, NULL);
    if (!drain->ring || !watch_edges(drain, ring)) {
        fail(error, "cannot map the ring buffer: %s; try a smaller --ring-size", g_strerror(errno));
        drain_free(drain);
        return NULL;
    }
    drain->thread = g_thread_new("drain", run, drain);
    return drain;
}

void drain_give_back(struct drain *drain, struct batch *batch)
{
    __atomic_sub_fetch(&drain->backlog, batch->capacity, __ATOMIC_RELAXED);
    g_free(batch);
}

void drain_stop(struct drain *drain)
{
    eventfd_write(drain->stop_signal, 1);
    g_thread_join(drain->thread);
}

void drain_free(struct drain *drain)
{
    ring_buffer__free(drain->ring);
    close(drain->stop_signal);
    g_free(drain);
}
