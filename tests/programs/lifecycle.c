/* Usage: lifecycle SCENARIO [PROGRAM]
 * The ways in which a process makes others, or becomes another. Only one process at a time is at a
 * checkpoint, since they share the pipes. */
#include "steps.h"

#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

static char **next_program;

SITE static void *before(void)
{
    return keep(malloc(3003));
}

SITE static void after(void)
{
    keep(malloc(4004));
}

SITE static void in_child(void)
{
    free(keep(malloc(5005)));
    keep(malloc(5005));
}

static void become_next(void)
{
    execv(next_program[0], next_program);
    _exit(98);
}

/* The test ends a child by killing it. */
static void outlive(pid_t child)
{
    REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
    after();
}

static void fork_only(void)
{
    void *inherited = before();
    pid_t child = fork();
    if (child == 0) {
        checkpoint("forked malloc=%p free=%p", (void *)malloc, (void *)free);
        free(inherited);
        for (;;) {
            in_child();
            checkpoint("leaked");
        }
    }
    outlive(child);
}

static void fork_and_exec(void)
{
    before();
    pid_t child = fork();
    if (child == 0)
        become_next();
    outlive(child);
}

static void vfork_and_exec(void)
{
    before();
    pid_t child = vfork();
    if (child == 0)
        become_next();
    outlive(child);
}

static void spawn(void)
{
    pid_t child;
    before();
    REQUIRE(posix_spawn(&child, next_program[0], NULL, NULL, next_program, environ) == 0);
    outlive(child);
}

static void exec_from_main(void)
{
    before();
    become_next();
}

static void failed_exec(void)
{
    before();
    REQUIRE(execl("/dev/null", "null", (char *)NULL) != 0);
    after();
}

static void *exec_now(void *argument)
{
    exec_from_main();
    return argument;
}

static void exec_from_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, exec_now, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *survive(void *main_thread)
{
    REQUIRE(pthread_join((pthread_t)main_thread, NULL) == 0);
    for (;;) {
        checkpoint("alone");
        after();
    }
}

static void main_exits(void)
{
    pthread_t thread;
    before();
    REQUIRE(pthread_create(&thread, NULL, survive, (void *)pthread_self()) == 0);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"fork", fork_only},          {"fork_exec", fork_and_exec},
        {"vfork", vfork_and_exec},    {"posix_spawn", spawn},
        {"exec", exec_from_main},     {"thread_exec", exec_from_thread},
        {"failed_exec", failed_exec}, {"main_exits", main_exits},
    };
    next_program = &argv[argc - 1];
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
