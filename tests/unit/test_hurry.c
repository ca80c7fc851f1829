#include "tracer/hurry.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define MINUTE_US 60000000

/* The seconds of a minute of unbroken work that are spent in real time. */
static double seconds_in_a_hurry(int64_t copies_until_us)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    struct hurry hurry = {0};
    int64_t hurried_us = 0;
    for (int64_t now = 0, length; now < MINUTE_US; now += length) {
        length = g_rand_int_range(chance, 1, 2000);
        hurried_us += hurry.is_on ? length : 0;
        if (now < copies_until_us)
            hurry_ask(&hurry, now);
        hurry_account(&hurry, now, now + length);
    }
    return (double)hurried_us / G_USEC_PER_SEC;
}

static void endless_copies_get_a_quarter_of_the_time(G_GNUC_UNUSED void **state)
{
    assert_float_equal(seconds_in_a_hurry(MINUTE_US), 15, 0.2);
}

static void it_ends_with_the_copies(G_GNUC_UNUSED void **state)
{
    assert_float_equal(seconds_in_a_hurry(1), 0.25, 0.01);
    assert_float_equal(seconds_in_a_hurry(0), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endless_copies_get_a_quarter_of_the_time),
        cmocka_unit_test(it_ends_with_the_copies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
