#include "target/target.h"

#include "base/error.h"
#include "target/files.h"
#include "target/proc_text.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU

struct target {
    pid_t pid, inner_pid;
    time_t start_time;
    int pidfd;
    int proc; /* /proc/PID, which stays bound to this process */

    GMutex lock; /* for the last root seen, which outlives the process */
    int root;
    char *root_path;
};

static int open_directory(int at, const char *path)
{
    return openat(at, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_proc_of(pid_t id)
{
    char path[32];
    g_snprintf(path, sizeof path, "/proc/%d", id);
    return open_directory(AT_FDCWD, path);
}

/* The link to the program goes when a thread lets go of its memory, well before it is a zombie. */
static bool thread_lives(const struct target *target, pid_t thread)
{
    char path[48], first;
    g_snprintf(path, sizeof path, "task/%d/exe", thread);
    return readlinkat(target->proc, path, &first, 1) >= 0 || (errno != ENOENT && errno != ESRCH);
}

static GArray *list_threads(const struct target *target, unsigned limit)
{
    GArray *threads = g_array_new(FALSE, FALSE, sizeof(pid_t));
    int fd = openat(target->proc, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
    if (!tasks)
        return threads;
    for (struct dirent *entry; threads->len < limit && (entry = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && thread_lives(target, thread))
            g_array_append_val(threads, thread);
    }
    closedir(tasks);
    return threads;
}

GArray *target_threads(struct target *target)
{
    return list_threads(target, G_MAXUINT);
}

pid_t target_living_thread(struct target *target)
{
    if (thread_lives(target, target->pid))
        return target->pid;
    g_autoptr(GArray) oldest = list_threads(target, 1);
    return oldest->len ? g_array_index(oldest, pid_t, 0) : 0;
}

/* Goes through /proc/TID, since /proc/PID/task/TID lacks map_files and task. */
static int open_living(struct target *target, const char *name, int flags)
{
    pid_t thread = target_living_thread(target);
    if (thread && thread != target->pid) {
        autoclose int directory = open_proc_of(thread);
        /* Asking again shows that the id did not pass to a stranger in between. */
        if (directory >= 0 && thread_lives(target, thread))
            return openat(directory, name, flags | O_CLOEXEC);
    }
    return openat(target->proc, name, flags | O_CLOEXEC);
}

int target_open_proc(struct target *target, const char *name)
{
    /* A process goes by the name of its main thread, living or not. */
    if (g_str_equal(name, "comm") || g_str_has_prefix(name, "task/"))
        return openat(target->proc, name, O_RDONLY | O_CLOEXEC);
    return open_living(target, name, O_RDONLY);
}

char *target_read_proc(struct target *target, const char *name)
{
    return file_read_all(target_open_proc(target, name));
}

uint64_t target_status_number(struct target *target, const char *field)
{
    g_autofree char *status = target_read_proc(target, "status");
    return proc_status_number(status, field, STATUS_LAST);
}

/* A process may call chroot or pivot_root at any time. */
static void refresh_root(struct target *target)
{
    int root = open_living(target, "root", O_PATH | O_DIRECTORY);
    if (root < 0)
        return;
    g_autofree char *link = g_strdup_printf("/proc/thread-self/fd/%d", root);
    file_close(&target->root);
    g_free(target->root_path);
    target->root = root;
    target->root_path = g_file_read_link(link, NULL);
}

int target_open_file(struct target *target, const char *path)
{
    g_mutex_lock(&target->lock);
    refresh_root(target);
    autoclose int root = fcntl(target->root, F_DUPFD_CLOEXEC, 0);
    g_mutex_unlock(&target->lock);
    return root < 0 ? -1 : file_open_in_root(root, path);
}

char *target_inner_path(struct target *target, const char *path)
{
    g_mutex_lock(&target->lock);
    refresh_root(target);
    const char *root = target->root_path;
    if (root && g_str_has_prefix(path, root) && path[strlen(root)] == '/')
        path += strlen(root);
    g_mutex_unlock(&target->lock);
    return g_strdup(path);
}

int target_open_mapped_file(struct target *target, uint64_t start, uint64_t end)
{
    char name[64];
    g_snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, start, end);
    return file_reopen(open_living(target, name, O_PATH));
}

bool target_read_memory(struct target *target, uint64_t address, void *buffer, size_t size)
{
    struct iovec ours = {buffer, size}, theirs = {(void *)address, size};
    ssize_t count = process_vm_readv(target->pid, &ours, 1, &theirs, 1, 0);
    if (count < 0 && errno == ESRCH) {
        pid_t thread = target_living_thread(target);
        count = process_vm_readv(thread, &ours, 1, &theirs, 1, 0);
    }
    /* After an exit, the pid may be another process's. */
    return count == (ssize_t)size && !target_has_exited(target);
}

static uint64_t stat_number(struct target *target, enum stat_field field)
{
    g_autofree char *stat = target_read_proc(target, "stat");
    return proc_stat_number(stat, field);
}

static time_t read_start_time(struct target *target)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return time(NULL) - uptime.tv_sec +
           (time_t)(stat_number(target, STAT_START_TICKS) / sysconf(_SC_CLK_TCK));
}

static bool is_32_bit(struct target *target)
{
    autoclose int program = file_reopen(open_living(target, "exe", O_PATH));
    unsigned char ident[EI_NIDENT];
    return file_read(program, 0, ident, sizeof ident) && ident[EI_CLASS] == ELFCLASS32;
}

static bool bind_process(struct target *target, GError **error)
{
    /* The pidfd comes first: if its process is still there at the end, /proc/PID was its own. */
    target->pidfd = pidfd_open(target->pid, 0);
    int cause = errno;
    target->proc = open_proc_of(target->pid);
    g_autofree char *status =
        target->proc < 0 ? NULL
                         : file_read_all(openat(target->proc, "status", O_RDONLY | O_CLOEXEC));
    pid_t process = (pid_t)proc_status_number(status, "Tgid", STATUS_LAST);
    if (process && process != target->pid)
        return fail(error, "it is a thread of process %d; use -p %d", process, process);
    if (target->pidfd < 0 && cause != ESRCH && cause != EINVAL)
        return fail(error, "pidfd_open: %s; `nmt-bpf check` shows what is missing",
                    g_strerror(cause));
    if (target->pidfd < 0 || !status)
        return fail(error, "there is no such process; find the pid with ps or pgrep");
    target->inner_pid = (pid_t)proc_status_number(status, "NSpid", STATUS_LAST);
    if (!target->inner_pid)
        target->inner_pid = target->pid;
    return true;
}

static bool check_process(struct target *target, GError **error)
{
    if (stat_number(target, STAT_FLAGS) & PF_KTHREAD)
        return fail(error, "it is a kernel thread, with no memory of its own; choose a process");
    if (target_has_exited(target) || !target_living_thread(target))
        return fail(error, "it has exited and is a zombie; choose a running process");
    autoclose int maps = target_open_proc(target, "maps");
    if (maps < 0)
        return fail(error, "cannot read its memory map: %s; %s", g_strerror(errno),
                    geteuid() ? "run nmt-bpf as root, with sudo"
                              : "nmt-bpf needs CAP_SYS_PTRACE, and an AppArmor or SELinux policy "
                                "that lets it read the process");
    if (is_32_bit(target))
        return fail(error, "it is a 32-bit program; only 64-bit programs can be traced");
    return true;
}

struct target *target_open(pid_t pid, GError **error)
{
    g_autoptr(Target) target = g_atomic_rc_box_new0(struct target);
    target->pid = pid;
    target->root = -1;
    g_mutex_init(&target->lock);
    if (!bind_process(target, error) || !check_process(target, error)) {
        g_prefix_error(error, "cannot trace pid %d: ", pid);
        return NULL;
    }
    target->start_time = read_start_time(target);
    refresh_root(target);
    return g_steal_pointer(&target);
}

struct target *target_ref(struct target *target)
{
    return g_atomic_rc_box_acquire(target);
}

static void target_clear(void *data)
{
    struct target *target = data;
    file_close(&target->pidfd);
    file_close(&target->proc);
    file_close(&target->root);
    g_free(target->root_path);
    g_mutex_clear(&target->lock);
}

void target_unref(struct target *target)
{
    g_atomic_rc_box_release_full(target, target_clear);
}

pid_t target_pid(const struct target *target)
{
    return target->pid;
}

pid_t target_inner_pid(const struct target *target)
{
    return target->inner_pid;
}

int target_pidfd(const struct target *target)
{
    return target->pidfd;
}

time_t target_start_time(const struct target *target)
{
    return target->start_time;
}

bool target_has_exited(const struct target *target)
{
    struct pollfd exit = {.fd = target->pidfd, .events = POLLIN};
    return poll(&exit, 1, 0) > 0;
}

uint32_t own_pid_namespace(void)
{
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE)
        return 0;
    return (uint32_t)status.st_ino;
}
