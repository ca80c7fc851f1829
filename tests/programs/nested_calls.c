/* A pool that maps and allocates while a return probe on it is pending. */
#include "steps.h"

#include <sys/mman.h>

SITE void *pool_take(size_t size)
{
    REQUIRE(mmap(NULL, 196608, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    return keep(malloc(size + 1000));
}

SITE void pool_give(void *block)
{
    free(block);
    keep(NULL);
}

SITE static void pool_user(void)
{
    keep(pool_take(1001));
}

int main(void)
{
    for (;;) {
        checkpoint("ready");
        pool_user();
    }
}
