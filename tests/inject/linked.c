/* Usage: linked SCENARIO
 * The ways in which a program gets hold of malloc and free. */
#include "../programs/steps.h"

#include <dlfcn.h>
#include <sys/wait.h>

typedef void release_function(void *);

static release_function *volatile initialised_release = free;
static release_function *volatile saved_release;

SITE static void in_constructor(void)
{
    keep(malloc(7001));
}

__attribute__((constructor)) static void construct(void)
{
    in_constructor();
    saved_release = keep(free);
}

SITE static void *freed(size_t size)
{
    return keep(malloc(size));
}

SITE static void by_library(void)
{
    keep(strdup(keep("forty-nine letters and the zero that ends the lot")));
}

/* All are made first: a block that took another's address would hide a missed free. */
static void calls(void)
{
    void *blocks[] = {freed(1001), freed(1002), freed(1003)};
    by_library();
    free(blocks[0]);
    initialised_release(blocks[1]);
    ((release_function *)dlsym(RTLD_DEFAULT, "free"))(blocks[2]);
}

static void saved_pointer(void)
{
    void *block = freed(1002);
    saved_release(block);
    checkpoint("freed");
    REQUIRE(keep(malloc(opaque(1001))) == block);
}

static void forks(void)
{
    pid_t child = fork();
    if (child == 0) {
        checkpoint("forked");
        calls();
        checkpoint("called");
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void execs(void)
{
    execl("/proc/self/exe", "linked", "calls", NULL);
    REQUIRE(!"exec failed");
}

static void repeats(void)
{
    for (;;) {
        calls();
        checkpoint("called");
    }
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scenario scenarios[] = {
        {"calls", calls},     {"saved_pointer", saved_pointer}, {"forks", forks}, {"execs", execs},
        {"repeats", repeats},
    };
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
