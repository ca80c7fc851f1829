/* The process that the benchmarks trace. It reads lines of "JOB COUNT", and answers each with
 * "done". */
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define FAULT_PAGES 4096
#define SPARSE_STEPS 16000
#define HEAP_BLOCK 424 /* with its header, 10 million come to 4.02 GiB */

/* Keeps the compiler from dropping an allocation, or a frame by a tail call. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static void allocate_and_free(long pairs)
{
    for (long i = 0; i < pairs; i++) {
        void *block = malloc(64);
        KEEP(block);
        free(block);
    }
}

/* About 20 microseconds of arithmetic for each pair. */
static void allocate_now_and_then(long pairs)
{
    for (unsigned long number = 1; pairs > 0; pairs--) {
        for (int i = 0; i < SPARSE_STEPS; i++)
            number = number * number + 1;
        KEEP(number);
        allocate_and_free(1);
    }
}

static void level_1(void (*run)(long), long count);

static void *run_half(void *pairs)
{
    level_1(allocate_and_free, *(long *)pairs / 2);
    return NULL;
}

static void allocate_on_two_threads(long pairs)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, run_half, &pairs))
            errx(1, "cannot start a thread");
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void *map(size_t pages)
{
    void *start =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        err(1, "mmap");
    madvise(start, pages * PAGE, MADV_NOHUGEPAGE);
    return start;
}

static void fault(long count)
{
    for (; count > 0; count -= FAULT_PAGES) {
        char *pages = map(FAULT_PAGES);
        for (long i = 0; i < FAULT_PAGES && i < count; i++)
            pages[i * PAGE] = 1;
        KEEP(pages);
        munmap(pages, FAULT_PAGES * PAGE);
    }
}

static void call_kernel(long count)
{
    for (long i = 0; i < count; i++)
        syscall(SYS_getppid);
}

/* Neighbours differ in protection, or the kernel would merge them. */
static void make_mappings(long count)
{
    char *pages = map(count);
    memset(pages, 1, count * PAGE);
    for (long i = 0; i < count; i += 2)
        if (mprotect(pages + i * PAGE, PAGE, PROT_READ))
            err(1, "mprotect");
}

static void fill_heap(long blocks)
{
    for (long i = 0; i < blocks; i++) {
        void *block = malloc(HEAP_BLOCK);
        if (!block)
            err(1, "malloc");
        KEEP(block);
    }
}

static void churn_until_next_line(long pairs)
{
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0)
        allocate_and_free(pairs);
}

static const struct {
    const char *name;
    void (*run)(long count);
} jobs[] = {
    {"pairs", allocate_and_free},
    {"threads", allocate_on_two_threads},
    {"sparse", allocate_now_and_then},
    {"faults", fault},
    {"syscalls", call_kernel},
    {"mappings", make_mappings},
    {"heap", fill_heap},
    {"churn", churn_until_next_line},
};

/* Each level is a function of its own, so that each frame needs its own unwind rule. With the job,
 * main, two frames of libc's and _start, the stack is 16 deep. */
#define LEVEL(name, inner)                                                    \
    static __attribute__((noinline)) void name(void (*run)(long), long count) \
    {                                                                         \
        inner;                                                                \
        KEEP(count);                                                          \
    }

LEVEL(level_11, run(count))
LEVEL(level_10, level_11(run, count))
LEVEL(level_9, level_10(run, count))
LEVEL(level_8, level_9(run, count))
LEVEL(level_7, level_8(run, count))
LEVEL(level_6, level_7(run, count))
LEVEL(level_5, level_6(run, count))
LEVEL(level_4, level_5(run, count))
LEVEL(level_3, level_4(run, count))
LEVEL(level_2, level_3(run, count))
LEVEL(level_1, level_2(run, count))

int main(void)
{
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        char *count = line;
        const char *name = strsep(&count, " ");
        size_t job = 0;
        while (strcmp(jobs[job].name, name) != 0 || !count)
            if (++job == sizeof jobs / sizeof *jobs)
                errx(2, "expected JOB COUNT, not %s", name);
        level_1(jobs[job].run, strtol(count, NULL, 10));
        puts("done");
        fflush(stdout);
    }
    return 0;
}
