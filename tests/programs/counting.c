/* Ways to use an allocator that make tracers miscount. It runs under any allocator. */
#include "steps.h"

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>

#define THREADS 30
#define ROUNDS 200
#define EARLY_BLOCKS 100

static void *early_blocks[EARLY_BLOCKS + 1];

static void run_threads(void *(*body)(void *), size_t count)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, body, (void *)i) == 0);
    for (size_t i = 0; i < count; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
}

/* Defines a site: a function that makes one call. */
#define CALL_SITE(name, call)                      \
    SITE static void *name(void *old, size_t size) \
    {                                              \
        (void)old;                                 \
        return keep(call);                         \
    }

CALL_SITE(large_block, malloc(size))
CALL_SITE(first_in_thread, malloc(size))

static void *allocate_once(void *index)
{
    return first_in_thread(index, 1013);
}

static void own_mappings(void)
{
    void *block = large_block(NULL, 40000003);
    run_threads(allocate_once, 1);
    checkpoint("allocated");
    free(block);
}

static inline __attribute__((always_inline)) void *aligned_block(size_t size)
{
    void *block;
    return posix_memalign(&block, 256, size) == 0 ? block : NULL;
}

CALL_SITE(by_malloc, malloc(size))
CALL_SITE(by_calloc, calloc(7, size / 7))
CALL_SITE(by_realloc, realloc(old, size))
CALL_SITE(by_reallocarray, reallocarray(old, 11, size / 11))
CALL_SITE(by_posix_memalign, aligned_block(size))
CALL_SITE(by_aligned_alloc, aligned_alloc(64, size))
CALL_SITE(by_memalign, memalign(128, size))
CALL_SITE(by_valloc, valloc(size))
CALL_SITE(by_strndup, strndup(old, size - 1))
#ifdef __GLIBC__
CALL_SITE(by_pvalloc, pvalloc(size))
#endif

static void entry_points(void)
{
    void *blocks[] = {
        by_malloc(NULL, 1001),
        by_calloc(NULL, 7007),
        by_realloc(NULL, 3003),
        by_reallocarray(NULL, 11011),
        by_posix_memalign(NULL, 5005),
        by_aligned_alloc(NULL, 6400),
        by_memalign(NULL, 8008),
        by_valloc(NULL, 9009),
        by_strndup("a text of some length", 17),
    };
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        REQUIRE(blocks[i]);
    checkpoint("allocated by_malloc=1001 by_calloc=7007 by_realloc=3003 by_reallocarray=11011 "
               "by_posix_memalign=5005 by_aligned_alloc=6400 by_memalign=8008 by_valloc=9009 "
               "by_strndup=17");
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
}

/* Never freed: under an allocator that lacks pvalloc, the block is glibc's. */
static void whole_pages(void)
{
#ifdef __GLIBC__
    REQUIRE(by_pvalloc(NULL, 12288));
    checkpoint("allocated bytes=12288 count=1");
#else
    checkpoint("allocated bytes=0 count=0");
#endif
}

CALL_SITE(replaced, malloc(size))
CALL_SITE(grown, realloc(old, size))
CALL_SITE(shrunk, realloc(old, size))
CALL_SITE(moved, realloc(old, size))
CALL_SITE(remapped, realloc(old, size))
CALL_SITE(emptied, realloc(old, size))
CALL_SITE(survivor, malloc(size))
CALL_SITE(refused, realloc(old, size))
CALL_SITE(overflowed, reallocarray(old, size, size))

static void reallocs(void)
{
    REQUIRE(grown(replaced(NULL, 1000), 1003));
    REQUIRE(shrunk(replaced(NULL, 9000), 2003));
    void *small = replaced(NULL, 100), *large = moved(small, 3000003);
    REQUIRE(large && large != small);
    REQUIRE(remapped(replaced(NULL, 40000000), 50000003));
    /* Some allocators answer a size of 0 with a block, and some with NULL. */
    void *empty = emptied(replaced(NULL, 500), 0);
    void *kept = survivor(NULL, 4003);
    REQUIRE(!refused(kept, SIZE_MAX - 100000));
    /* The product of these wraps round to 0, which must not pass for a free. */
    REQUIRE(!overflowed(kept, (size_t)1 << 32));
    checkpoint("resized empty_blocks=%d", empty != NULL);
    free(kept);
}

SITE static void failures(void)
{
    /* A failed posix_memalign leaves this as it was, and it looks like a result. */
    void *block = early_blocks[0];
    REQUIRE(!keep(malloc(opaque(SIZE_MAX))));
    REQUIRE(!keep(calloc(opaque(SIZE_MAX / 2 + 1001), 2)));
    REQUIRE(posix_memalign(&block, opaque(24), 1001) == EINVAL);
    free(keep(NULL));
    keep(block);
}

CALL_SITE(churned, malloc(size))
CALL_SITE(regrown, realloc(old, size))
CALL_SITE(planted, malloc(size))

/* The sizes are too large for glibc's per-thread caches, so addresses pass between threads. */
static void *churn_and_plant(void *index)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        free(regrown(churned(NULL, 2000), 5000));
        if (round % 50 == 0)
            planted(NULL, 2000 + (size_t)index);
    }
    return NULL;
}

static void many_threads(void)
{
    run_threads(churn_and_plant, THREADS);
}

CALL_SITE(produced, malloc(size))

static int queue[2];

static void *produce_or_consume(void *index)
{
    for (size_t i = 0; i < 5000; i++) {
        void *block = index ? produced(NULL, 1500) : NULL;
        ssize_t done = index ? write(queue[1], (void *)&block, sizeof(block))
                             : read(queue[0], (void *)&block, sizeof(block));
        REQUIRE(done == sizeof(block));
        if (!index && i % 1000 != 0)
            free(block);
    }
    return NULL;
}

static void hand_over(void)
{
    REQUIRE(pipe(queue) == 0);
    run_threads(produce_or_consume, 2);
}

CALL_SITE(adopted, realloc(old, size))

static void early_frees(void)
{
    for (size_t i = 0; i < EARLY_BLOCKS; i++)
        free(early_blocks[i]);
    checkpoint("freed blocks=%d", EARLY_BLOCKS);
    adopted(early_blocks[EARLY_BLOCKS], 6007);
}

CALL_SITE(untouched_block, malloc(size))

static void untouched(void)
{
    REQUIRE(untouched_block(NULL, 5000000011));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"own_mappings", own_mappings}, {"entry_points", entry_points},
        {"whole_pages", whole_pages},   {"reallocs", reallocs},
        {"failures", failures},         {"many_threads", many_threads},
        {"hand_over", hand_over},       {"early_frees", early_frees},
        {"untouched", untouched},
    };
    (void)argc;
    for (size_t i = 0; i < COUNT_OF(early_blocks); i++)
        early_blocks[i] = keep(malloc(777));
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
