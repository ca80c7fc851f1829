#include "target/sighting.h"

#include "target/cgroup.h"
#include "target/files.h"
#include "target/proc_text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_in_proc(pid_t pid, const char *name)
{
    char path[48];
    g_snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Once the main thread has exited, only the others show the memory. */
static uint64_t rss_through_other_thread(pid_t pid)
{
    g_autoptr(Target) target = target_open(pid, NULL);
    return target ? target_status_number(target, "VmRSS") * 1024 : 0;
}

bool sighting_take(pid_t pid, struct sighting *sighting)
{
    char stat[2048];
    autoclose int fd = open_in_proc(pid, "stat");
    ssize_t size = fd < 0 ? 0 : read(fd, stat, sizeof stat - 1);
    stat[MAX(size, 0)] = '\0';
    const char *name = strchr(stat, '('), *name_end = strrchr(stat, ')');
    if (!name || name_end < name || proc_stat_number(stat, STAT_FLAGS) & PF_KTHREAD)
        return false;

    g_strlcpy(sighting->name, name + 1, MIN((size_t)(name_end - name), sizeof sighting->name));
    sighting->start_ms = proc_stat_number(stat, STAT_START_TICKS) * 1000 / sysconf(_SC_CLK_TCK);
    sighting->rss_bytes = proc_stat_number(stat, STAT_RSS_PAGES) * getpagesize();
    if (proc_stat_number(stat, STAT_VIRTUAL_BYTES))
        return true;
    if (proc_stat_number(stat, STAT_THREADS) > 1)
        sighting->rss_bytes = rss_through_other_thread(pid);
    return sighting->rss_bytes;
}

/* By what the kernel has cached: the file may be on a server that does not answer. */
static bool identify_program(pid_t pid, struct statx *file)
{
    char path[32];
    g_snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, file);
}

static bool runs_our_program(pid_t pid)
{
    struct statx ours, theirs;
    return pid == getpid() ||
           (identify_program(getpid(), &ours) && identify_program(pid, &theirs) &&
            ours.stx_ino == theirs.stx_ino && ours.stx_dev_major == theirs.stx_dev_major &&
            ours.stx_dev_minor == theirs.stx_dev_minor);
}

bool identity_read(pid_t pid, struct identity *identity)
{
    g_autofree char *status = file_read_all(open_in_proc(pid, "status"));
    g_autofree char *membership = file_read_all(open_in_proc(pid, "cgroup"));
    if (!status)
        return false;
    identity_clear(identity);
    pid_t inner_pid = (pid_t)proc_status_number(status, "NSpid", STATUS_LAST);
    *identity = (struct identity){
        .inner_pid = inner_pid ? inner_pid : pid,
        .uid = (uid_t)proc_status_number(status, "Uid", 1),
        .is_nmt_bpf = runs_our_program(pid),
        .cgroup = membership ? cgroup_path_of(membership) : NULL,
        .container = membership ? cgroup_container_of(membership) : NULL,
    };
    return true;
}

void identity_clear(struct identity *identity)
{
    g_clear_pointer(&identity->cgroup, g_free);
    g_clear_pointer(&identity->container, g_free);
}

void sighting_list_all(GArray *pids)
{
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        if (pid > 0)
            g_array_append_val(pids, pid);
    }
}
