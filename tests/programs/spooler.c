/* A daemon with two leaks: it joins none of its threads, and unmaps only the head of each buffer.
 */
#include "steps.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>

#define BACKLOG 400
#define PER_SECOND 10
#define HEAD_SIZE (64 << 10)
#define BUFFER_SIZE (256 << 10)

static sem_t done;

SITE static char *map_buffer(void)
{
    char *buffer =
        mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(buffer != MAP_FAILED);
    return buffer;
}

static void *run_job(void *argument)
{
    char *buffer = memset(map_buffer(), 'j', BUFFER_SIZE);
    munmap(buffer, HEAD_SIZE);
    sem_post(&done);
    return argument;
}

SITE static void start_job(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run_job, NULL) == 0);
    sem_wait(&done);
}

int main(void)
{
    sem_init(&done, 0, 0);
    for (int i = 0; i < BACKLOG; i++)
        start_job();
    dprintf(STDOUT_FILENO, "ready tail_rate=%d\n", PER_SECOND * (BUFFER_SIZE - HEAD_SIZE));

    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (;;) {
        start_job();
        due.tv_nsec += 1000000000 / PER_SECOND;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
