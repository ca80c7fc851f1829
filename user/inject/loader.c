#include "inject/loader.h"

#include "inject/remote.h"
#include "target/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long to look for a thread that would not notice, and then for any that can do the job. */
#define CAREFUL_US 1500000
#define PATIENCE_US 2000000
#define RETRY_US 2000

struct loader {
    const struct payload *payload;
    struct remote remote;
    volatile uint32_t *loading_thread;
    uint64_t name, start; /* addresses in the process */
    long descriptor;
};

enum step {
    STEP_RESERVE,
    STEP_ADVISE,
    STEP_CREATE,
    STEP_MAP,
    STEP_CLOSE,
    STEP_UNDO,
    STEP_RETURN,
    STEP_COUNT,
};

static const char *const step_names[] = {"mmap",  "madvise", "memfd_create", "mmap",
                                         "close", "munmap",  "rt_sigreturn"};

static struct system_call call_for(const struct loader *loader, enum step step)
{
    uint64_t start = loader->start, size = loader->payload->state + sizeof(struct sampler_state);
    const struct system_call calls[] = {
        [STEP_RESERVE] = {SYS_mmap,
                          {0, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1}},
        /* A huge page would make the unused parts resident. */
        [STEP_ADVISE] = {SYS_madvise, {start, size, MADV_NOHUGEPAGE}},
        [STEP_CREATE] = {SYS_memfd_create, {loader->name, MFD_CLOEXEC | MFD_ALLOW_SEALING}},
        [STEP_MAP] = {SYS_mmap,
                      {start, loader->payload->size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                       loader->descriptor}},
        [STEP_CLOSE] = {SYS_close, {loader->descriptor}},
        [STEP_UNDO] = {SYS_munmap, {start, size}},
        [STEP_RETURN] = {.number = SYS_rt_sigreturn},
    };
    return calls[step];
}

static long take_step(struct loader *loader, enum step step, GError **error)
{
    long result = remote_call(&loader->remote, call_for(loader, step));
    if (result < 0)
        fail(error, "its %s failed: %s", step_names[step], g_strerror((int)-result));
    return result;
}

static int open_descriptor(const struct loader *loader)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/task/%d/fd/%ld", target_pid(loader->remote.target),
                        loader->remote.waiter.thread, loader->descriptor);
    return file_reopen(open(path, O_PATH | O_CLOEXEC));
}

/* Another thread could have put any file in its place, which we must not write to as root. */
static bool is_new_memfd(int file)
{
    struct stat status;
    int seals = fcntl(file, F_GET_SEALS);
    return seals >= 0 && !(seals & F_SEAL_SEAL) && !fstat(file, &status) && !status.st_size &&
           !status.st_nlink;
}

static bool fill(const struct payload *payload, int file, GError **error)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    autoclose int writable = open(path, O_RDWR | O_CLOEXEC);
    return (write(writable, payload->bytes, payload->size) == (ssize_t)payload->size &&
            !fcntl(writable, F_ADD_SEALS,
                   F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL)) ||
           fail(error, "its memfd cannot be filled: %s", g_strerror(errno));
}

static bool still_has(const struct loader *loader, int file)
{
    autoclose int now = open_descriptor(loader);
    struct stat ours, theirs;
    return !fstat(file, &ours) && !fstat(now, &theirs) && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

static bool map_code(struct loader *loader, GError **error)
{
    if ((loader->descriptor = take_step(loader, STEP_CREATE, error)) < 0)
        return false;
    autoclose int file = open_descriptor(loader);
    if (file >= 0 && !is_new_memfd(file))
        return fail(error, "it has replaced the descriptor that loading needs");
    bool mapped = fill(loader->payload, file, error) && take_step(loader, STEP_MAP, error) >= 0;
    if (file < 0 || still_has(loader, file))
        take_step(loader, STEP_CLOSE, NULL);
    return mapped;
}

static bool map_sampler(struct loader *loader, GError **error)
{
    long start = take_step(loader, STEP_RESERVE, error);
    if (start < 0)
        return false;
    loader->start = start;
    take_step(loader, STEP_ADVISE, NULL);
    if (map_code(loader, error))
        return true;
    take_step(loader, STEP_UNDO, NULL);
    return false;
}

static enum outcome check_seccomp(const struct loader *loader, GError **error)
{
    for (enum step step = 0; step < STEP_COUNT; step++) {
        if (step != STEP_ADVISE && !remote_may_call(&loader->remote, call_for(loader, step)))
            return postpone(error, "its seccomp filter is not known to allow %s", step_names[step]);
    }
    return OUTCOME_DONE;
}

static enum outcome load_while_held(void *data, GError **error)
{
    struct loader *loader = data;
    struct remote *remote = &loader->remote;
    /* It may have gained a filter since we looked. */
    remote->waiter.seccomp = waits_look_at(remote->target, remote->waiter.thread).seccomp;
    enum outcome outcome = check_seccomp(loader, error);
    if (outcome == OUTCOME_DONE)
        outcome = remote_begin(remote, SAMPLER_NAME, &loader->name, error);
    *loader->loading_thread = remote->waiter.thread;
    if (outcome == OUTCOME_DONE && !map_sampler(loader, error))
        outcome = OUTCOME_REFUSED;
    *loader->loading_thread = 0;
    remote_end(remote);
    return outcome;
}

/* Each attempt takes the next thread among those that would be disturbed no more than allowed. */
static const struct waiter *choose(const GArray *waiters, enum disturbance allowed, guint attempt)
{
    guint count = 0;
    while (count < waiters->len &&
           g_array_index(waiters, struct waiter, count).disturbance <= allowed)
        count++;
    return count ? &g_array_index(waiters, struct waiter, attempt % count) : NULL;
}

/* Trying again and again would catch one between two transfers, and hold it in the second. */
static void leave_out_bulk_workers(GArray *waiters, GHashTable *transferring)
{
    for (guint i = waiters->len; i-- > 0;) {
        const struct waiter *waiter = &g_array_index(waiters, struct waiter, i);
        if (waiter->disturbance == DISTURBS_TRANSFER)
            g_hash_table_add(transferring, GINT_TO_POINTER(waiter->thread));
        if (g_hash_table_contains(transferring, GINT_TO_POINTER(waiter->thread)))
            g_array_remove_index(waiters, i);
    }
}

bool loader_load(const struct payload *payload, const struct linkage *linkage,
                 volatile uint32_t *loading_thread, GError **error)
{
    struct gadgets gadgets;
    if (!gadgets_find(&gadgets, linkage, error))
        return false;
    struct target *target = linkage->target;
    if (waits_is_frozen(target))
        return fail(error, "its cgroup is frozen");
    int64_t start = g_get_monotonic_time();
    g_autoptr(GHashTable) transferring = g_hash_table_new(NULL, NULL);
    for (guint attempt = 0, careless = 0;; attempt++) {
        int64_t waited = g_get_monotonic_time() - start;
        careless += waited > CAREFUL_US;
        g_autoptr(GArray) waiters = waits_survey(target);
        leave_out_bulk_workers(waiters, transferring);
        const struct waiter *waiter =
            choose(waiters, careless ? DISTURBS_TIMEOUT : DISTURBS_WORK, attempt);
        g_autoptr(GError) cause = NULL;
        enum outcome outcome;
        if (waiter) {
            struct loader loader = {
                payload, {target, *waiter, .gadgets = gadgets}, .loading_thread = loading_thread};
            outcome = hold_one(target, waiter, load_while_held, &loader, &cause);
        } else {
            outcome = postpone(&cause, "each of its threads is in the middle of a write or a read, "
                                       "which holding it would cut short");
        }
        if (outcome == OUTCOME_DONE)
            return true;
        if (outcome == OUTCOME_REFUSED || waited > PATIENCE_US || target_has_exited(target))
            return fail(error, "%s", cause->message);
        /* The survey of a timed wait is pause enough, and in any other we could miss its end. */
        if (waiter || !choose(waiters, DISTURBS_TIMEOUT, attempt))
            g_usleep(RETRY_US + waited / 4);
    }
}
