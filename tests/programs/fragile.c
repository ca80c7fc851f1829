/* Programs that a careless probe would kill. */
#include "steps.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static sigjmp_buf escape;

SITE static void afterwards(void)
{
    keep(malloc(1001));
}

static void sandboxed(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(read),
        ALLOW(write),
        ALLOW(getpid),
        ALLOW(brk),
        ALLOW(getrandom),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    checkpoint("sandboxed");
    afterwards();
}

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

/* Makes malloc fault, by taking away the page of the cached block that it will hand out next. */
SITE static void interrupt_malloc(void)
{
    if (sigsetjmp(escape, 1) == 0) {
        keep(malloc(200));
        REQUIRE(!"malloc was interrupted");
    }
}

/* From deeper in the stack than the call that never returned. */
SITE static void deeper(void)
{
    char frame[1000];
    afterwards();
    keep(frame);
}

static void long_jumps(void)
{
    size_t size = getpagesize();
    void *block = keep(malloc(200)), *page = keep((char *)block - (size_t)block % size);
    free(block);
    REQUIRE(signal(SIGSEGV, jump_out) != SIG_ERR && mprotect(page, size, PROT_NONE) == 0);
    /* More than the 64 pending return probes that the kernel allows a thread. */
    for (int i = 0; i < 100; i++)
        interrupt_malloc();
    REQUIRE(mprotect(page, size, PROT_READ | PROT_WRITE) == 0);
    deeper();
    afterwards();
    keep(NULL);
}

static void *wait_for_ever(void *unused)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    abort();
    return unused;
}

/* A stop and a continuation would end the other thread's wait. */
static void exits_beside_a_waiter(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, wait_for_ever, NULL) == 0);
    checkpoint("waiting");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"seccomp", sandboxed}, {"longjmp", long_jumps}, {"waiter", exits_beside_a_waiter}};
    (void)argc;
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
