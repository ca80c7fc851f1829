/* Usage: waiting WAY [SANDBOX]
 * Waits for SIGUSR1 in one way, with nothing else allowed to end the wait, and then checks that its
 * thread is as it left it. It prints "waiting" before each wait. */
#include "../programs/steps.h"

#include <fcntl.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define HOUR_MS 3600000

typedef double vector __attribute__((vector_size(32)));

static volatile sig_atomic_t woken;
static int alarm_pipe[2];
static char alternate_stack[65536];

static void wake(int number)
{
    char here;
    REQUIRE((size_t)(&here - alternate_stack) < sizeof alternate_stack);
    woken = number;
    REQUIRE(write(alarm_pipe[1], "", 1) == 1);
}

static void announce(void)
{
    REQUIRE(write(STDOUT_FILENO, "waiting\n", 8) == 8);
}

static void in_read(void)
{
    announce();
    char byte;
    REQUIRE(read(alarm_pipe[0], &byte, 1) == 1 && write(alarm_pipe[1], "", 1) == 1);
}

static void in_poll(void)
{
    announce();
    poll(&(struct pollfd){alarm_pipe[0], POLLIN, 0}, 1, HOUR_MS);
}

/* The mask in force during the wait is not the one to come back to. */
static void in_suspend(void)
{
    sigset_t during, around;
    sigemptyset(&around);
    sigaddset(&around, SIGUSR1);
    sigprocmask(SIG_BLOCK, &around, &during);
    announce();
    sigsuspend(&during);
    sigprocmask(SIG_SETMASK, &during, &around);
    REQUIRE(sigismember(&around, SIGUSR1));
}

static void wait_in_epoll(int timeout_ms)
{
    int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    REQUIRE(epoll_ctl(set, EPOLL_CTL_ADD, alarm_pipe[0], &event) == 0);
    announce();
    while (epoll_wait(set, &event, 1, timeout_ms) == 0)
        ;
    close(set);
}

static void in_epoll(void)
{
    wait_in_epoll(-1);
}

static void in_short_epoll(void)
{
    wait_in_epoll(200);
}

/* It wakes only twice while the loader looks for a good moment. */
static void in_slow_epoll(void)
{
    wait_in_epoll(700);
}

/* As an event loop does, whose timers would be late if the wait started over. */
static void in_long_epoll(void)
{
    wait_in_epoll(HOUR_MS);
    if (!woken && errno == EINTR)
        in_long_epoll();
}

static void in_registers(void)
{
    vector a = {1, 2, 3, 4}, b = {5, 6, 7, 8};
    announce();
    for (double count = 0; !woken; count++) { /* NOLINT(cert-flp30-c,clang-analyzer-security*) */
        REQUIRE(a[0] == count + 1 && a[3] == count + 4 && b[2] == 2 * count + 7);
        a += 1;
        b += 2;
    }
}

static void in_write(void)
{
    static char much[1 << 20];
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    announce();
    REQUIRE(write(ends[1], much, sizeof much) > 0);
}

static void *write_forever(void *unused)
{
    in_write();
    REQUIRE(!"the write went on");
    return unused;
}

static void *wait_an_hour(void *unused)
{
    announce();
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, HOUR_MS);
    REQUIRE(!"the wait went on");
    return unused;
}

static void beside_sleepers(void)
{
    static bool started;
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &old);
    pthread_t thread;
    REQUIRE(started || (!pthread_create(&thread, NULL, write_forever, NULL) &&
                        !pthread_create(&thread, NULL, wait_an_hour, NULL)));
    started = true;
    sigprocmask(SIG_SETMASK, &old, NULL);
    in_read();
}

static void read_on(void *stack, size_t size)
{
    static ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    inner.uc_link = &outer;
    makecontext(&inner, in_read, 0);
    swapcontext(&outer, &inner);
}

static void in_coroutine(void)
{
    read_on(malloc(4096), 4096);
}

/* Its stack is a local array, with live zeros right below it and most of the way down. */
static void in_nested_coroutine(void)
{
    struct {
        char data[300000], stack[512];
    } local = {0};
    /* Binding these would take more stack than it has. */
    REQUIRE(write(alarm_pipe[1], "", 1) == 1 && read(alarm_pipe[0], local.data, 1) == 1);
    read_on(local.stack, sizeof local.stack);
    for (size_t i = 0; i < sizeof local.data; i++)
        REQUIRE(((volatile char *)local.data)[i] == 0);
}

/* It shows as running all the time, and a stop would end a read early. */
static void in_long_reads(void)
{
    static char much[4 << 20];
    int source = open("/dev/urandom", O_RDONLY);
    REQUIRE(read(source, much, sizeof much) == sizeof much);
    announce();
    while (!woken)
        REQUIRE(read(source, much, sizeof much) == sizeof much || woken);
    close(source);
}

static void forbid(long call, unsigned argument, unsigned bits)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * argument),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){7, rules}));
}

static void enter_sandbox(const char *name)
{
    if (!strcmp(name, "no_memfd"))
        forbid(SYS_memfd_create, 0, 0);
    if (!strcmp(name, "no_code"))
        forbid(SYS_mmap, 2, PROT_EXEC);
    if (!strcmp(name, "no_restart"))
        forbid(SYS_restart_syscall, 0, 0);
    if (!strcmp(name, "no_files"))
        REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
    /* As systemd's MemoryDenyWriteExecute does. */
    forbid(SYS_mmap, 2, PROT_WRITE | PROT_EXEC);
}

static void wait_and_check(void (*wait)(void))
{
    errno = 0;
    wait();
    REQUIRE(woken);
    woken = 0;
    sigset_t mask;
    char byte;
    REQUIRE(read(alarm_pipe[0], &byte, 1) == 1 && fegetround() == FE_UPWARD);
    REQUIRE(!sigprocmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, SIGUSR2) &&
            !sigismember(&mask, SIGTERM));
    free(keep(malloc(1 << 22)));
}

int main(int argc, char **argv)
{
    static const struct scenario ways[] = {
        {"read", in_read},
        {"poll", in_poll},
        {"suspend", in_suspend},
        {"epoll", in_epoll},
        {"short_epoll", in_short_epoll},
        {"slow_epoll", in_slow_epoll},
        {"long_epoll", in_long_epoll},
        {"registers", in_registers},
        {"write", in_write},
        {"beside_sleepers", beside_sleepers},
        {"coroutine", in_coroutine},
        {"nested_coroutine", in_nested_coroutine},
        {"long_reads", in_long_reads},
    };
    size_t way = 0;
    while (strcmp(ways[way].name, argv[1]) != 0)
        REQUIRE(++way < COUNT_OF(ways));

    struct sigaction action = {.sa_handler = wake, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    REQUIRE(!pipe(alarm_pipe) && !sigaction(SIGUSR1, &action, NULL) && !fesetround(FE_UPWARD));
    REQUIRE(!sigaltstack(&(stack_t){alternate_stack, 0, sizeof alternate_stack}, NULL));
    REQUIRE(!sigprocmask(SIG_BLOCK, &blocked, NULL) && !prctl(PR_SET_PDEATHSIG, SIGKILL));
    if (argc > 2)
        enter_sandbox(argv[2]);
    for (;;)
        wait_and_check(ways[way].run);
}
