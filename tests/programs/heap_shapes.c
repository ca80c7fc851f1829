/* Heaps whose resident size is far from what is live in them. */
#include "steps.h"

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#define WORKERS 4
#define BLOCK 1000
#define SMALL_BLOCK 72
#define MB ((size_t)1 << 20)

static void *filled(void *block, size_t size)
{
    REQUIRE(block);
    return keep(memset(block, 1, size));
}

static void report(const char *name)
{
    struct mallinfo2 heap = mallinfo2();
    checkpoint("%s free=%zu used=%zu mapped=%zu", name, heap.fordblks, heap.uordblks, heap.hblkhd);
}

/* Makes a list that runs through the blocks themselves. */
static void *link_block(void *list, void **block)
{
    *block = list;
    return block;
}

static void free_list(void **list)
{
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
}

static pthread_barrier_t together;

/* Over 64 MB, so that the arena needs a second heap. One block in fifty stays. */
static void *fragment(void *unused)
{
    void *doomed = NULL;
    for (int i = 0; i < 70000; i++) {
        void *block = filled(malloc(BLOCK), BLOCK);
        doomed = i % 50 == 49 ? doomed : link_block(doomed, block);
    }
    free_list(doomed);
    pthread_barrier_wait(&together);
    pause();
    return unused;
}

static void fragmented(void)
{
    pthread_t thread;
    pthread_barrier_init(&together, NULL, WORKERS + 1);
    for (int i = 0; i < WORKERS; i++)
        REQUIRE(pthread_create(&thread, NULL, fragment, NULL) == 0);
    pthread_barrier_wait(&together);
    report("fragmented");
    malloc_trim(0);
    report("trimmed");
}

/* These go to fast bins and the thread's cache, where they look as if they were in use. */
static void small_frees(void)
{
    void *doomed = NULL;
    for (int i = 0; i < 200000; i++) {
        void *block = filled(malloc(SMALL_BLOCK), SMALL_BLOCK);
        doomed = i % 200 == 199 ? doomed : link_block(doomed, block);
    }
    static void *cached[7];
    for (size_t i = 0; i < COUNT_OF(cached); i++)
        cached[i] = filled(malloc(BLOCK), BLOCK);
    for (size_t i = 0; i < COUNT_OF(cached); i++)
        free(cached[i]);
    free_list(doomed);
    report("freed");
    malloc_trim(0);
    report("trimmed");
}

SITE static void *pin(void)
{
    return filled(malloc(24), 24);
}

SITE static void *scratch(void)
{
    return filled(malloc(4056), 4056);
}

static void one_per_page(void)
{
    checkpoint("ready");
    void *doomed = NULL;
    for (int i = 0; i < 8192; i++) {
        doomed = link_block(doomed, scratch());
        pin();
    }
    free_list(doomed);
    report("done");
}

SITE static void untouched(void)
{
    for (size_t i = 0; i < opaque(5); i++)
        REQUIRE(keep(malloc(1024 * MB)));
}

SITE static void only_read(void)
{
    const volatile char *block = calloc(1, 48 * MB);
    for (size_t i = 0; i < 48 * MB; i += 4096)
        REQUIRE(block[i] == 0);
}

SITE static void half_written(void)
{
    filled(malloc(64 * MB), 32 * MB);
}

static void large_blocks(void)
{
    checkpoint("ready");
    untouched();
    only_read();
    half_written();
    report("done");
}

SITE static void churn(void)
{
    void *doomed = NULL;
    for (int i = 0; i < 20000; i++) {
        void *block = filled(malloc(BLOCK), BLOCK);
        doomed = i % 4 == 3 ? doomed : link_block(doomed, block);
    }
    free_list(doomed);
}

static void quarter_live(void)
{
    checkpoint("ready");
    churn();
    checkpoint("done");
}

static void *stir(void *unused)
{
    void *blocks[4096] = {0};
    for (uint32_t random = 1;; random = random * 1664525 + 1013904223) {
        void **slot = &blocks[random >> 20];
        size_t size = 1 + (random >> 8) % 4000;
        free(*slot);
        *slot = filled(malloc(size), size);
    }
    return unused;
}

static void busy(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, stir, NULL) == 0);
    checkpoint("ready");
}

/* A block that overran its end, and so spoiled the next chunk's size. */
static void damaged(void)
{
    char *victim = NULL;
    for (int i = 0; i < 3000; i++) {
        char *block = filled(malloc(BLOCK), BLOCK);
        victim = i == 1000 ? block : victim;
    }
    memset(victim, 0xfd, opaque(100 * BLOCK));
    checkpoint("ready");
}

/* With a mapping in the way of brk, the main arena goes on in mappings of its own. */
static void blocked_brk(void)
{
    keep(malloc(1));
    char *above = (char *)sbrk(0) + 2 * MB;
    REQUIRE(mmap(above, MB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) ==
            above);
    for (int round = 0; round < 2; round++) {
        churn();
        filled(malloc(3 * MB), 3 * MB);
        report("grown");
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"fragmented", fragmented},     {"small_frees", small_frees},
        {"one_per_page", one_per_page}, {"large_blocks", large_blocks},
        {"quarter_live", quarter_live}, {"busy", busy},
        {"damaged", damaged},           {"blocked_brk", blocked_brk},
    };
    for (size_t i = 0; argc > 1 && i < COUNT_OF(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run();
    }
}
