/* Leaks at a steady rate until it is stepped on again, and then as fast as it can. It is for a
 * cgroup with a limit, and gives up at 1 GB. */
#include "steps.h"

#include <poll.h>
#include <time.h>

#define BLOCK_SIZE 50000
#define PER_SECOND 10

SITE static void nibble(void)
{
    keep(memset(keep(malloc(BLOCK_SIZE)), 1, BLOCK_SIZE));
}

SITE static void gorge(void)
{
    for (size_t i = 0; i < opaque(1000); i++)
        keep(memset(keep(malloc(1000001)), 1, 1000001));
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
    checkpoint("ready rate=%d", BLOCK_SIZE * PER_SECOND);
    double start = now();
    for (int blocks = 0; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 20) == 0;)
        for (; blocks < (now() - start) * PER_SECOND; blocks++)
            nibble();
    gorge();
    return 1;
}
