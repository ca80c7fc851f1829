#include "tracer/launch.h"

#include "base/invoker.h"

#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define STATUS_NOT_RUNNABLE 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

/* A dead tracer's probes may fire for a little while yet, and stop the command again. */
#define RESCUE_ROUNDS 40
#define RESCUE_PAUSE_US 50000

struct launch {
    const char *name;
    pid_t pid;
    int to_guardian; /* brings the pid and then the status; takes one byte for a clean end */
    int to_command;  /* brings 0 once ready, takes a word to go, and brings errno on a failure */
};

static bool receive(int channel, int *value)
{
    return TEMP_FAILURE_RETRY(recv(channel, value, sizeof *value, 0)) == sizeof *value;
}

static bool transmit(int channel, int value)
{
    return send(channel, &value, sizeof value, MSG_NOSIGNAL) == sizeof value;
}

static bool become_invoker(void)
{
    struct invoker invoker = invoker_get();
    if (invoker.uid == getuid())
        return true;
    const struct passwd *user = getpwuid(invoker.uid);
    if (user) {
        g_setenv("HOME", user->pw_dir, TRUE);
        g_setenv("USER", user->pw_name, TRUE);
        g_setenv("LOGNAME", user->pw_name, TRUE);
    }
    return !(user ? initgroups(user->pw_name, invoker.gid) : setgroups(0, NULL)) &&
           !setgid(invoker.gid) && !setuid(invoker.uid);
}

static G_NORETURN void be_the_command(char **command, int channel)
{
    /* Looking up a user can load libraries. A traced process would be held for that, with the
     * tracer waiting for its exec, so this comes first. The signal is for when the guardian is
     * killed along with the tracer. */
    int go, cause = become_invoker() && !prctl(PR_SET_PDEATHSIG, SIGCONT) ? 0 : errno;
    if (!transmit(channel, cause) || cause || !receive(channel, &go))
        _exit(STATUS_NOT_RUNNABLE);
    execvp(command[0], command);
    transmit(channel, errno);
    _exit(STATUS_NOT_RUNNABLE);
}

/* Returns the command's pid, or 0 once it has been reaped. Orphans of its family come to us too. */
static pid_t reap(pid_t command, int channel)
{
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child != command)
            continue;
        transmit(channel,
                 WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status));
        command = 0;
    }
    return command;
}

/* A child is held only while it is in its parent's process group. */
static void rescue(pid_t command, pid_t first_group)
{
    for (int round = 0; round < RESCUE_ROUNDS; round++) {
        pid_t group = command ? getpgid(command) : first_group;
        if (group > 0 && group != first_group)
            killpg(group, SIGCONT);
        killpg(first_group, SIGCONT);
        usleep(RESCUE_PAUSE_US);
    }
}

static G_NORETURN void be_the_guardian(char **arguments, int channel, int to_command)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t group = getpgrp(), command = fork();
    if (command == 0) {
        close(channel);
        be_the_command(arguments, to_command);
    }
    setpgid(0, 0);
    prctl(PR_SET_NAME, "command-guard");
    /* A reader of the command's output must not wait for us to close it. */
    dup2(channel, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    channel = STDIN_FILENO;

    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    struct pollfd watched[] = {{.fd = channel, .events = POLLIN},
                               {.fd = signalfd(-1, &child_signal, SFD_NONBLOCK), .events = POLLIN}};
    if (command < 0 || !transmit(channel, command))
        _exit(1);
    while (!watched[0].revents) {
        struct signalfd_siginfo ignored;
        while (read(watched[1].fd, &ignored, sizeof ignored) > 0)
            ;
        command = reap(command, channel);
        poll(watched, G_N_ELEMENTS(watched), -1);
    }
    int clean;
    if (!receive(channel, &clean))
        rescue(command, group);
    _exit(0);
}

struct launch *launch_prepare(char **command, GError **error)
{
    int guardian[2], starter[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, guardian) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, starter)) {
        fail(error, "cannot make a socket: %s", g_strerror(errno));
        return NULL;
    }
    if (fork() == 0) {
        close(guardian[0]);
        close(starter[0]);
        be_the_guardian(command, guardian[1], starter[1]);
    }
    close(guardian[1]);
    close(starter[1]);
    struct launch *launch = g_new(struct launch, 1);
    *launch = (struct launch){command[0], 0, guardian[0], starter[0]};
    int cause;
    if (!receive(launch->to_guardian, &launch->pid) || !receive(launch->to_command, &cause))
        fail(error, "cannot start a process for %s; the system may be out of them", command[0]);
    else if (cause)
        fail(error, "cannot run %s as the user who called sudo: %s", command[0], g_strerror(cause));
    else
        return launch;
    launch_free(launch);
    return NULL;
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

bool launch_go(struct launch *launch, GError **error)
{
    int cause = ESRCH;
    if (transmit(launch->to_command, 0) && !receive(launch->to_command, &cause))
        return true;
    g_set_error(error, NMT_ERROR, cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE,
                "cannot run %s: %s", launch->name, g_strerror(cause));
    return false;
}

int launch_status(struct launch *launch, int timeout_ms)
{
    struct pollfd guardian = {.fd = launch->to_guardian, .events = POLLIN};
    int status;
    return poll(&guardian, 1, timeout_ms) == 1 && receive(guardian.fd, &status) ? status : -1;
}

void launch_free(struct launch *launch)
{
    /* Closing with a status unread would reset the connection, and hide the clean end. */
    launch_status(launch, 0);
    transmit(launch->to_guardian, 0);
    close(launch->to_command);
    close(launch->to_guardian);
    g_free(launch);
}
