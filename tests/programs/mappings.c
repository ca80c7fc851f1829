/* Mapping calls. Each case has a zone of the address space to itself, so that its test can read the
 * truth from /proc/PID/maps. */
#include "steps.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PAGE ((size_t)getpagesize())
#define FIRST_ZONE ((uintptr_t)1 << 45)
#define ZONE_BYTES ((size_t)1 << 34)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED)

SITE static void map_first(char *start, size_t pages, int protection)
{
    REQUIRE(mmap(start, pages * PAGE, protection, ANONYMOUS, -1, 0) == start);
}

SITE static void map_second(char *start, size_t pages, int protection)
{
    REQUIRE(mmap(start, pages * PAGE, protection, ANONYMOUS, -1, 0) == start);
}

SITE static void unmap_head(char *zone)
{
    map_first(zone, 101, WRITABLE);
    REQUIRE(munmap(zone, 10 * PAGE) == 0);
}

SITE static void unmap_middle(char *zone)
{
    map_first(zone, 103, WRITABLE);
    REQUIRE(munmap(zone + 40 * PAGE, 20 * PAGE) == 0);
}

SITE static void unmap_tail(char *zone)
{
    map_first(zone, 107, WRITABLE);
    /* The kernel rounds the length up. */
    REQUIRE(munmap(zone + 77 * PAGE, 29 * PAGE + 1) == 0);
}

SITE static void unmap_across(char *zone)
{
    map_first(zone, 50, WRITABLE);
    map_second(zone + 55 * PAGE, 60, WRITABLE);
    REQUIRE(munmap(zone + 43 * PAGE, 25 * PAGE) == 0);
}

SITE static void map_over(char *zone)
{
    map_first(zone, 1000, PROT_NONE);
    map_second(zone + 100 * PAGE, 113, WRITABLE);
    keep(zone);
}

SITE static void protect(char *zone)
{
    map_first(zone, 500, PROT_NONE);
    REQUIRE(mprotect(zone + 100 * PAGE, 150 * PAGE, WRITABLE) == 0);
    REQUIRE(mprotect(zone + 120 * PAGE, 23 * PAGE, PROT_NONE) == 0);
}

SITE static void remap_larger(char *zone)
{
    map_first(zone, 10, WRITABLE);
    REQUIRE(mremap(zone, 10 * PAGE, 131 * PAGE, 0) == zone);
}

SITE static void remap_smaller(char *zone)
{
    map_first(zone, 200, WRITABLE);
    REQUIRE(mremap(zone, 200 * PAGE, 137 * PAGE, 0) == zone);
}

SITE static void remap_elsewhere(char *zone)
{
    char *new_place = zone + 1000 * PAGE;
    map_first(zone, 20, PROT_NONE);
    map_second(new_place + 130 * PAGE, 30, WRITABLE);
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    REQUIRE(mremap(zone, 20 * PAGE, 139 * PAGE, flags, new_place) == new_place);
}

SITE static void raw_call(char *zone)
{
    REQUIRE(syscall(SYS_mmap, zone, 148 * PAGE + 1, WRITABLE, ANONYMOUS, -1, 0) == (long)zone);
}

SITE static void failed_calls(char *zone)
{
    map_first(zone, 151, WRITABLE);
    REQUIRE(mmap(NULL, 9 * PAGE, PROT_READ, MAP_PRIVATE, 999, 0) == MAP_FAILED);
    REQUIRE(mmap(zone, 9 * PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, 999, 0) == MAP_FAILED);
    REQUIRE(munmap(zone + 1, PAGE) != 0);
    REQUIRE(mprotect(zone + 1, PAGE, PROT_NONE) != 0);
    REQUIRE(mremap(zone, PAGE, 2 * PAGE, 0) == MAP_FAILED);
}

SITE static void huge_untouched(char *zone)
{
    map_first(zone, 1310720, WRITABLE);
    memset(keep(zone), 1, 3 * PAGE);
}

SITE static void move_break(void)
{
    REQUIRE(sbrk(200 * PAGE) != (void *)-1);
    REQUIRE(sbrk(-43 * (intptr_t)PAGE) != (void *)-1);
}

int main(void)
{
    static void (*const cases[])(char *) = {
        unmap_head,   unmap_middle,  unmap_tail,      unmap_across, map_over,     protect,
        remap_larger, remap_smaller, remap_elsewhere, raw_call,     failed_calls, huge_untouched,
    };
    checkpoint("ready");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cases[i]((char *)(FIRST_ZONE + i * ZONE_BYTES));
    move_break();
    checkpoint("done first_zone=%#lx zone_bytes=%#zx", FIRST_ZONE, ZONE_BYTES);
}
