#include "snapshot/pacer.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define HOUR_MS 3600000

/* The share of an hour, in percent, that readings take when one is asked for every second. */
static double share(double cost_ms, bool idle)
{
    struct pacer pacer = {0};
    double spent_ms = 0;
    for (uint64_t now_ms = 0; now_ms < HOUR_MS; now_ms += 1000) {
        uint64_t activity = idle ? 1 : now_ms + 1;
        if (pacer_is_due(&pacer, now_ms, activity)) {
            pacer_record(&pacer, now_ms, activity, cost_ms);
            spent_ms += cost_ms;
        }
    }
    return 100 * spent_ms / HOUR_MS;
}

static void costly_readings_keep_to_their_share(G_GNUC_UNUSED void **state)
{
    for (int cost_ms = 60; cost_ms < 6000; cost_ms *= 3)
        assert_float_equal(share(cost_ms, false), PACE_PERCENT, 0.2);
}

static void cheap_readings_are_never_put_off(G_GNUC_UNUSED void **state)
{
    assert_float_equal(share(20, false), 2, 0.001);
}

static void an_idle_process_is_seldom_read(G_GNUC_UNUSED void **state)
{
    assert_float_equal(share(200, true), 0.1, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(costly_readings_keep_to_their_share),
        cmocka_unit_test(cheap_readings_are_never_put_off),
        cmocka_unit_test(an_idle_process_is_seldom_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
