/* crowd COUNT: that many processes of one name, most of them idle. Some are busy in ways that are
 * no leak, and one leaks until the first step. */
#include "steps.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define TICK_US 100000
#define LEAK_BYTES 70001
#define CHUNK_BYTES (256 << 10)

static volatile sig_atomic_t mended;

static void *touched(size_t size)
{
    return keep(memset(keep(malloc(size)), 1, size));
}

SITE static void leak(size_t tick __attribute__((unused)))
{
    if (!mended)
        keep(touched(LEAK_BYTES));
}

SITE static void churn(size_t tick)
{
    for (size_t i = 0; i < 5; i++)
        free(touched(1000 + (tick + i) % 50 * 1000));
}

/* Grows faster than the leak does, and gives all of it back every two seconds. */
SITE static void sawtooth(size_t tick)
{
    static void *chunks[20];
    void **chunk = &chunks[tick % COUNT_OF(chunks)];
    for (size_t i = 0; tick && chunk == chunks && i < COUNT_OF(chunks); i++)
        munmap(chunks[i], CHUNK_BYTES);
    *chunk = mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

/* Ends up far larger than the one that leaks. */
SITE static void fill_cache(size_t tick)
{
    if (tick < 16)
        keep(touched(4 << 20));
}

static void mend(int number __attribute__((unused)))
{
    mended = 1;
}

static pid_t start(void (*work)(size_t tick))
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (!work)
        pause();
    for (size_t tick = 0;; tick++) {
        work(tick);
        usleep(TICK_US);
    }
}

int main(int argc, char **argv)
{
    static void (*const busy[])(size_t) = {churn, sawtooth, fill_cache, churn, sawtooth, churn};
    REQUIRE(argc == 2);
    size_t count = strtoul(argv[1], NULL, 10);
    signal(SIGUSR1, mend);
    pid_t leaker = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        if (i == count / 2)
            leaker = start(leak);
        else
            start(i % 3 == 0 && i / 3 < COUNT_OF(busy) ? busy[i / 3] : NULL);
    }
    checkpoint("ready leaker=%d bytes=%d", leaker, LEAK_BYTES);
    kill(leaker, SIGUSR1);
    checkpoint("mended");
}
