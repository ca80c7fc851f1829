/* Every way to make a page resident, and to give one back. Each site leaves a size of its own. */
#include "steps.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#define PAGE ((size_t)getpagesize())
#define MB ((size_t)1 << 20)

/* The page below keeps the next mapping apart, so that no huge page can lie across both. */
static char *map(size_t size, int flags)
{
    char *start =
        mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    REQUIRE(start != MAP_FAILED && mprotect(start, PAGE, PROT_NONE) == 0);
    return start + PAGE;
}

static char *map_small_pages(size_t size)
{
    char *start = map(size, 0);
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

static void touch(volatile char *start, size_t size)
{
    for (size_t i = 0; i < size; i += PAGE)
        start[i] = 1;
}

SITE static void plain(char *start)
{
    touch(start, 5 * MB);
}

SITE static void second_touch(char *start)
{
    touch(start, 7 * MB);
}

SITE static void only_read(void)
{
    const volatile char *start = map_small_pages(4 * MB);
    for (size_t i = 0; i < 4 * MB; i += PAGE)
        REQUIRE(start[i] == 0);
}

SITE static void huge(void)
{
    char *start = (char *)(((uintptr_t)map(14 * MB, 0) + 2 * MB - 1) & -(2 * MB));
    madvise(start, 12 * MB, MADV_HUGEPAGE);
    touch(start + 100, 12 * MB);
}

SITE static void populated(void)
{
    keep(map(6 * MB, MAP_POPULATE));
}

SITE static void advised_away(char *start)
{
    touch(start, 8 * MB);
    REQUIRE(madvise(start, 5 * MB, MADV_DONTNEED) == 0);
}

SITE static void after_advice(char *start)
{
    touch(start, 1 * MB);
}

SITE static void unmapped(void)
{
    char *start = map_small_pages(9 * MB);
    touch(start, 9 * MB);
    REQUIRE(munmap(start + MB, 5 * MB) == 0);
}

SITE static void shrunk_break(void)
{
    char *start = sbrk((intptr_t)(12 * MB));
    touch(start, 12 * MB);
    REQUIRE(sbrk(-(intptr_t)(4 * MB)) != (void *)-1);
}

SITE static void read_into(void)
{
    REQUIRE(read(open("/dev/zero", O_RDONLY), map_small_pages(9 * MB), 9 * MB) == 9 * MB);
}

SITE static void through_malloc(void)
{
    for (size_t i = 0; i < opaque(10 * MB / 1024); i++)
        keep(memset(keep(malloc(1016)), 1, 1016));
}

int main(void)
{
    char *earlier = map_small_pages(7 * MB);
    checkpoint("ready");
    plain(earlier);
    second_touch(earlier);
    only_read();
    huge();
    populated();
    char *advised = map_small_pages(8 * MB);
    advised_away(advised);
    after_advice(advised);
    unmapped();
    shrunk_break();
    read_into();
    through_malloc();
    checkpoint("done");
}
