/* Sites that rise in different ways, of which one at most is a leak. Each follows the clock, so a
 * busy machine changes no shape. */
#include "steps.h"

#include <pthread.h>
#include <time.h>

#define TICKS_PER_SECOND 100
#define OLD_ENTRIES 40000

static void *pool[2000], *cache[600], *teeth[130], *old_entries[OLD_ENTRIES];

static void *filled(void *block, size_t size)
{
    return memset(keep(block), 1, size);
}

SITE static void fill_pool(void)
{
    for (size_t i = 0; i < COUNT_OF(pool); i++)
        pool[i] = filled(malloc(5005), 5005);
}

SITE static void use_cache(size_t tick)
{
    for (size_t i = 0; i < opaque(4); i++) {
        void **entry = &cache[(4 * tick + i) % COUNT_OF(cache)];
        free(*entry);
        *entry = filled(malloc(4004), 4004);
    }
}

SITE static void saw(size_t tick)
{
    size_t at = tick % COUNT_OF(teeth);
    for (size_t i = 0; at == 0 && i < COUNT_OF(teeth); i++)
        free(teeth[i]);
    teeth[at] = filled(malloc(30003), 30003);
}

SITE static void turn_over(size_t tick)
{
    for (size_t i = 0; i < opaque(5); i++) {
        void **entry = &old_entries[(5 * tick + i) % OLD_ENTRIES];
        free(*entry);
        *entry = filled(malloc(1501), 1501);
    }
}

SITE static void drip(void)
{
    filled(malloc(101), 101);
}

static void *do_nothing(void *argument)
{
    return argument;
}

SITE static void spawn_and_forget(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, do_nothing, NULL) == 0);
}

int main(int argc, char **argv)
{
    const char *leak = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < OLD_ENTRIES; i++)
        old_entries[i] = filled(malloc(1501), 1501);
    checkpoint("ready drip_rate=%d", 101 * TICKS_PER_SECOND);

    fill_pool();
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (size_t tick = 0;; tick++) {
        use_cache(tick);
        saw(tick);
        turn_over(tick);
        if (strcmp(leak, "blocks") == 0)
            drip();
        if (strcmp(leak, "threads") == 0 && tick % 10 == 0)
            spawn_and_forget();
        due.tv_nsec += 1000000000 / TICKS_PER_SECOND;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
