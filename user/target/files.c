#include "target/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    RESOLVE_TRIES = 8
};

/* These look regular, but reading them can block, consume data or expose the kernel's memory. */
static bool is_kernel_interface(const struct statfs *system)
{
    return system->f_type == PROC_SUPER_MAGIC || system->f_type == SYSFS_MAGIC ||
           system->f_type == DEBUGFS_MAGIC || system->f_type == TRACEFS_MAGIC;
}

int file_reopen(int handle)
{
    autoclose int owned = handle;
    struct stat status;
    struct statfs system;
    if (owned < 0 || fstat(owned, &status) != 0 || fstatfs(owned, &system) != 0)
        return -1;
    if (!S_ISREG(status.st_mode) || is_kernel_interface(&system)) {
        errno = EINVAL;
        return -1;
    }
    char link[64];
    g_snprintf(link, sizeof link, "/proc/thread-self/fd/%d", owned);
    /* Without O_NONBLOCK, a lease on the file would hold us up. */
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int file_open_in_root(int root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    /* A rename anywhere on the host makes a path with ".." fail with EAGAIN. */
    for (int try = 0; try < RESOLVE_TRIES; try++) {
        int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
        if (handle >= 0 || errno != EAGAIN)
            return file_reopen(handle);
    }
    return -1;
}

bool file_read(int fd, uint64_t offset, void *buffer, size_t size)
{
    return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

char *file_read_all(int taken)
{
    autoclose int fd = taken;
    if (fd < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char buffer[4096];
    ssize_t count;
    while ((count = read(fd, buffer, sizeof buffer)) > 0)
        g_string_append_len(text, buffer, count);
    return g_string_free(text, count < 0);
}

void file_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
