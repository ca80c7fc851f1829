#include "report/timeline.h"
#include "support/specimen.h"

#include <setjmp.h>

#include <cmocka.h>

static void test_it_stays_small_and_even_and_keeps_the_peak(G_GNUC_UNUSED void **state)
{
    const unsigned count = 20 * TIMELINE_POINTS, peak_at = 1237;
    g_autoptr(Snapshot) usual = specimen_at(0), peak = specimen_at(SPECIMEN_PEAK);
    struct timeline *timeline = timeline_new();
    for (unsigned i = 0; i < count; i++) {
        struct snapshot *snapshot = i == peak_at ? peak : usual;
        snapshot->elapsed_seconds = i;
        timeline_add(timeline, snapshot);
        assert_in_range(timeline->points->len, MIN(i + 1, TIMELINE_POINTS / 2), TIMELINE_POINTS);
    }
    const struct timeline_point *points = (struct timeline_point *)timeline->points->data;
    for (guint i = 0; i < timeline->points->len; i++)
        assert_int_equal((unsigned)points[i].elapsed_seconds / timeline->stride, i);
    assert_int_equal(points[peak_at / timeline->stride].elapsed_seconds, peak_at);
    assert_int_equal(points[timeline->points->len - 1].elapsed_seconds, count - 1);
    timeline_free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_stays_small_and_even_and_keeps_the_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
