/* Allocations on stacks that are hard to walk or to name. Each has a size of its own. */
#include "steps.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#define INLINED static inline __attribute__((always_inline))

static char spare_stack[1 << 17];

SITE static void leaf(size_t size)
{
    keep(malloc(size));
}

INLINED void *inner(void)
{
    return malloc(1001); /* line of inner */
}

INLINED void *outer(void)
{
    return inner(); /* line of outer */
}

SITE static void inlining(void)
{
    void *block = outer(); /* line of inlining */
    memset(keep(block), 0, 1001);
    keep(block);
}

static void handler(int number)
{
    leaf(number == SIGUSR1 ? 2002 : 3003);
    keep(NULL);
}

SITE static void interrupted(int number, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof(spare_stack)};
    REQUIRE(sigaltstack(&stack, NULL) == 0 && sigaction(number, &action, NULL) == 0);
    REQUIRE(raise(number) == 0);
}

SITE static void with_alloca(size_t bytes, size_t size)
{
    char *scratch = keep(alloca(bytes));
    leaf(size);
    keep(scratch);
}

SITE static void recurse(size_t depth, size_t size)
{
    if (depth > 1)
        recurse(depth - 1, size);
    else
        leaf(size);
    keep(NULL);
}

static void coroutine(void)
{
    leaf(8008);
    keep(NULL);
}

SITE static void switch_context(void)
{
    ucontext_t caller, callee;
    REQUIRE(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){.ss_sp = spare_stack, .ss_size = sizeof(spare_stack)};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    REQUIRE(swapcontext(&caller, &callee) == 0);
}

static void *thread_body(void *argument)
{
    leaf(9009);
    return keep(argument);
}

/* Every step does the same, since a stack is walked one way at first and another once it is known.
 */
int main(void)
{
    for (size_t round = 1;; round++) {
        checkpoint("ready");
        inlining(); /* line of main */
        interrupted(SIGUSR1, 0);
        interrupted(SIGUSR2, SA_ONSTACK);
        with_alloca(round * 1000, 4004);
        with_alloca(round * 300000, 5005);
        recurse(50, 6006);
        recurse(1000, 7007);
        switch_context();
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, thread_body, NULL) == 0);
        REQUIRE(pthread_join(thread, NULL) == 0);
    }
}
