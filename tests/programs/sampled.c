/* Usage: sampled SCENARIO
 * Allocations for --sample and --inject to estimate. The test knows the sizes too. */
#include "steps.h"

#include <stdint.h>

#define LEAK_BYTES 40000000
#define PERIOD 16384
#define CYCLES 2000
#define RESIZED 4000

SITE static void small_leak(void)
{
    keep(memset(malloc(200), 1, 200));
}

SITE static void large_leak(void)
{
    keep(memset(malloc(200000), 1, 200000));
}

static void equal_leaks(void)
{
    for (int i = 0; i < LEAK_BYTES / 200; i++) {
        small_leak();
        if (i % 1000 == 0)
            large_leak();
    }
}

SITE static void most_of_a_period(void)
{
    free(keep(malloc(PERIOD - 4096)));
}

SITE static void rest_of_a_period(void)
{
    keep(malloc(4096));
}

/* A sampler that counted off equal distances would always land on the same one of the two. */
static void periodic(void)
{
    for (int i = 0; i < CYCLES; i++) {
        most_of_a_period();
        rest_of_a_period();
    }
}

SITE static void *first_size(void)
{
    return keep(calloc(10, 301));
}

SITE static void *second_size(void *block)
{
    return keep(realloc(block, 9001));
}

/* Each block is resized, fails to be, and is freed. */
static void resized(void)
{
    static void *blocks[RESIZED];
    for (int i = 0; i < RESIZED; i++)
        blocks[i] = first_size();
    for (int i = 0; i < RESIZED; i++) {
        blocks[i] = second_size(blocks[i]);
        REQUIRE(!realloc(keep(blocks[i]), opaque(SIZE_MAX / 2)));
    }
    checkpoint("resized");
    for (int i = 0; i < RESIZED; i++)
        free(blocks[i]);
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scenario scenarios[] = {
        {"equal_leaks", equal_leaks},
        {"periodic", periodic},
        {"resized", resized},
    };
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
