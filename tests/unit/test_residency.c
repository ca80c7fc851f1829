/* Both ways of reading the pagemap, against pages that this process has touched. */
#include "target/residency.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>

#include <cmocka.h>

#define PAGE ((uint64_t)4096)

static char *reserve(uint64_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    assert_true(start != MAP_FAILED);
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

/* Only the one mapping, since the sanitizer's own are terabytes long. */
static struct residency *read_residency(const char *start, bool no_scan)
{
    g_autoptr(Target) self = target_open(getpid(), NULL);
    g_autoptr(GArray) all = maps_read_with_usage(self, NULL);
    g_autoptr(GArray) one = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    g_array_append_vals(one, maps_find(all, (uintptr_t)start), 1);
    return residency_new(self, one, no_scan);
}

static void any_range_weighs_what_was_written(G_GNUC_UNUSED void **state)
{
    enum {
        PAGES = 9000
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    char *start = reserve(PAGES * PAGE);
    bool written[PAGES];
    for (int i = 0; i < PAGES; i++) {
        written[i] = g_rand_boolean(random);
        if (written[i])
            start[i * PAGE] = 1;
        else if (i % 3 == 0 && geteuid() == 0) /* only root can always tell the zero page */
            assert_int_equal(((volatile char *)start)[i * PAGE], 0);
    }
    for (int no_scan = 0; no_scan < 2; no_scan++) {
        struct residency *residency = read_residency(start, no_scan);
        assert_true(residency_is_complete(residency));
        for (int round = 0; round < 2000; round++) {
            uint64_t from = g_rand_int_range(random, 0, PAGES * PAGE), expected = 0;
            uint64_t length = g_rand_int(random) % (PAGE << round % 14);
            uint64_t to = MIN(from + length, PAGES * PAGE);
            for (uint64_t page = from / PAGE; page * PAGE < to; page++)
                expected += written[page] * (MIN(to, (page + 1) * PAGE) - MAX(from, page * PAGE));
            uint64_t base = (uintptr_t)start;
            assert_int_equal(residency_weigh(residency, base + from, base + to).resident, expected);
        }
        residency_free(residency);
    }
    munmap(start, PAGES * PAGE);
}

static void a_read_stops_at_a_page_that_is_not_resident(G_GNUC_UNUSED void **state)
{
    char *start = reserve(3 * PAGE), buffer[64];
    uint64_t base = (uintptr_t)start;
    unsigned char present[3];
    start[PAGE - 1] = 'x';
    start[2 * PAGE] = 'y';
    struct residency *residency = read_residency(start, false);
    assert_int_equal(residency_read_some(residency, base + PAGE - 1, buffer, sizeof buffer), 1);
    assert_int_equal(buffer[0], 'x');
    assert_false(residency_read(residency, base + PAGE, buffer, 1));
    assert_int_equal(residency_next(residency, base + PAGE), base + 2 * PAGE);
    assert_int_equal(mincore(start, 3 * PAGE, present), 0);
    assert_int_equal(present[1] & 1, 0);
    residency_free(residency);
    munmap(start, 3 * PAGE);
}

static void the_search_of_a_huge_reservation_ends_with_its_last_page(G_GNUC_UNUSED void **state)
{
    const uint64_t size = 1ULL << 40;
    char *start = reserve(size);
    start[7 * PAGE] = 1;
    for (int no_scan = 0; no_scan < 2; no_scan++) {
        struct residency *residency = read_residency(start, no_scan);
        uint64_t base = (uintptr_t)start;
        assert_int_equal(residency_weigh(residency, base, base + size).resident, PAGE);
        assert_true(residency_is_complete(residency));
        residency_free(residency);
    }
    munmap(start, size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_range_weighs_what_was_written),
        cmocka_unit_test(a_read_stops_at_a_page_that_is_not_resident),
        cmocka_unit_test(the_search_of_a_huge_reservation_ends_with_its_last_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
