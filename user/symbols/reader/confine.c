#include "symbols/reader/confine.h"

#include "target/files.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define MAX_MEMORY_BYTES (2ULL << 30)
enum {
    NOBODY = 65534
};

static void set_limit(int resource, rlim_t limit)
{
    setrlimit(resource, &(struct rlimit){limit, limit});
}

/* Next to nothing, except that sanitizers start out with terabytes. */
static rlim_t data_bytes(void)
{
    autoclose int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    char status[8192] = "";
    const char *field =
        read(fd, status, sizeof status - 1) > 0 ? strstr(status, "\nVmData:") : NULL;
    return field ? strtoull(field + strlen("\nVmData:"), NULL, 10) * 1024 : 0;
}

/* If memory runs out on our account, it is we who must go, and not the traced process. */
static bool volunteer_for_oom_killer(void)
{
    autoclose int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    return write(fd, "1000", strlen("1000")) > 0;
}

/* This fails if we are not root, or in a user namespace without that user. */
static bool become_nobody(void)
{
    return setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
           setresuid(NOBODY, NOBODY, NOBODY) == 0;
}

static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capset, &header, none);
}

void confine(void)
{
    volunteer_for_oom_killer();
    set_limit(RLIMIT_DATA, data_bytes() + MAX_MEMORY_BYTES);
    /* This also keeps libdw from opening the paths that a file names, on its own. */
    set_limit(RLIMIT_NOFILE, 0);
    become_nobody();
    drop_capabilities();
    set_limit(RLIMIT_NPROC, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* A change of user resets both. */
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void confine_time(int seconds)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}
