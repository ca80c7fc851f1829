/* One of each kind of mapping, for the map and the categories to name. */
#include "steps.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PAGE ((size_t)getpagesize())
#define MB ((size_t)1 << 20)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define UNJOINED 7

struct worker {
    const char *name;
    void *stack, *block;
    pid_t tid;
};

static pthread_barrier_t started;
static char zeroed[5 * MB];

SITE static void *work_buffer(void)
{
    return keep(malloc(7001));
}

static void *work(void *data)
{
    struct worker *worker = data;
    pthread_setname_np(pthread_self(), worker->name);
    worker->tid = (pid_t)syscall(SYS_gettid);
    worker->stack = __builtin_frame_address(0);
    worker->block = work_buffer();
    pthread_barrier_wait(&started);
    /* The kernel shows no stack pointer for a thread that is running. */
    while (strcmp(worker->name, "spinner") == 0)
        sched_yield();
    pause();
    return NULL;
}

static void *leave(void *data)
{
    return data;
}

static pthread_t start(void *(*run)(void *), void *data)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MB);
    REQUIRE(pthread_create(&thread, &attributes, run, data) == 0);
    return thread;
}

SITE static void forget_threads(void)
{
    for (size_t i = 0; i < opaque(UNJOINED); i++)
        start(leave, NULL);
}

static char *map(size_t size, int protection, int flags, int file)
{
    char *start = mmap(NULL, size, protection, flags | MAP_POPULATE, file, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}

SITE static char *forget_tails(void)
{
    char *start = NULL;
    for (size_t i = 0; i < opaque(10); i++) {
        start = map(65 * PAGE, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        REQUIRE(munmap(start, PAGE) == 0);
    }
    return start + PAGE;
}

SITE static char *map_shared(void)
{
    return keep(map(3 * MB, WRITABLE, MAP_SHARED | MAP_ANONYMOUS, -1));
}

SITE static char *map_file(const char *path)
{
    return keep(map(2 * MB, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY)));
}

SITE static void copy_text(void)
{
    keep(strdup(keep("looked through")));
}

int main(int argc, char **argv)
{
    struct worker sleeper = {.name = "sleeper"}, spinner = {.name = "spinner"};
    REQUIRE(argc == 2);
    checkpoint("ready");
    pthread_barrier_init(&started, NULL, 3);
    start(work, &sleeper);
    start(work, &spinner);
    pthread_barrier_wait(&started);
    forget_threads();
    pthread_t joined = start(leave, NULL);
    pthread_join(joined, NULL);
    copy_text();
    keep(memset(zeroed, 1, sizeof zeroed));

    /* The kernel merges these two, and so hides where the block begins. */
    char *block = keep(memset(malloc(9 * MB), 1, 9 * MB));
    char *below = map(MB, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    char *tail = forget_tails(), *shared = map_shared(), *file = map_file(argv[1]);
    checkpoint("done sleeper=%d sleeper_stack=%p spinner=%d spinner_stack=%p main_stack=%p "
               "arena=%p joined=%#lx block=%p below=%p tail=%p shared=%p file=%p bss=%p code=%p",
               sleeper.tid, sleeper.stack, spinner.tid, spinner.stack, (void *)&sleeper,
               sleeper.block, (uintptr_t)joined, (void *)block, (void *)below, (void *)tail,
               (void *)shared, (void *)file, (void *)&zeroed[MB], (void *)(uintptr_t)work);
}
