/* A signal handler maps memory in the middle of malloc, and in the middle of pthread_create. Each
 * is stopped by a fault on a page that was locked for the purpose. */
#include "steps.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

static char *volatile locked;
static volatile size_t locked_size, wanted;

SITE static void *map(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    return memset(pages, 1, size);
}

SITE static void handler(int number)
{
    REQUIRE(number == SIGSEGV && mprotect(locked, locked_size, PROT_READ | PROT_WRITE) == 0);
    keep(map(wanted));
}

static void lock(char *start, size_t size, size_t to_map)
{
    locked = start;
    locked_size = size;
    wanted = to_map;
    REQUIRE(mprotect(start, size, PROT_NONE) == 0);
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

int main(void)
{
    const size_t page = getpagesize();
    char *block = keep(malloc(16)), *heap = block - (uintptr_t)block % page;
    pthread_t *thread = map(page);
    REQUIRE(signal(SIGSEGV, handler) != SIG_ERR);
    checkpoint("ready");

    lock(heap, (char *)sbrk(0) - heap, 196608);
    keep(malloc(1001));
    lock((char *)thread, page, 327680);
    REQUIRE(pthread_create(thread, NULL, do_nothing, NULL) == 0);
    REQUIRE(pthread_join(*thread, NULL) == 0);
    checkpoint("done");
}
