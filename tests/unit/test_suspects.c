#include "analysis/suspect.h"
#include "base/units.h"

#include <setjmp.h>

#include <cmocka.h>

/* RSS that rises at a steady pace between two times, under a sawtooth. */
struct model {
    double from, until, pace;
    uint64_t tooth;
    struct suspect suspect;
    unsigned promotions;
};

static uint64_t rss_at(const struct model *model, unsigned second)
{
    double grown = (CLAMP(second, model->from, model->until) - model->from) * model->pace;
    return 50 * MB + (uint64_t)grown + model->tooth * (second % 3);
}

static void run(struct model *models, size_t count, unsigned places, unsigned from, unsigned until)
{
    g_autoptr(GPtrArray) suspects = g_ptr_array_new();
    g_autofree enum stage *before = g_new(enum stage, count);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(suspects, &models[i].suspect);
    for (unsigned second = from; second < until; second++) {
        for (size_t i = 0; i < count; i++) {
            before[i] = models[i].suspect.stage;
            suspect_record(&models[i].suspect, second, rss_at(&models[i], second));
        }
        suspects_review(suspects, places, second);
        unsigned traced = 0;
        for (size_t i = 0; i < count; i++) {
            enum stage stage = models[i].suspect.stage;
            assert_true(stage <= before[i] + 1);
            traced += stage != STAGE_WATCHED;
            models[i].promotions += stage == STAGE_MINIMAL && before[i] == STAGE_WATCHED;
        }
        assert_in_range(traced, 0, places);
    }
}

static void test_a_leak_moves_up_a_stage_at_a_time_and_is_let_go(G_GNUC_UNUSED void **state)
{
    struct model models[] = {
        {.until = 60, .pace = MB}, {.tooth = 20 * MB}, {.until = 1, .pace = GB}};
    run(models, 3, 3, 0, 6);
    assert_int_equal(models[0].suspect.stage, STAGE_MINIMAL);
    run(models, 3, 3, 6, 70);
    assert_int_equal(models[0].suspect.stage, STAGE_FULL);
    run(models, 3, 3, 70, 120);
    assert_int_equal(models[0].suspect.stage, STAGE_WATCHED);
    assert_int_equal(models[0].promotions, 1);
    assert_int_equal(models[1].promotions + models[2].promotions, 0);
}

static void test_a_slow_leak_keeps_its_place_for_hours(G_GNUC_UNUSED void **state)
{
    struct model slow = {.until = 1e9, .pace = 1000};
    run(&slow, 1, 1, 0, 3 * 3600);
    assert_int_equal(slow.suspect.stage, STAGE_FULL);
    assert_int_equal(slow.promotions, 1);
}

static void test_only_a_much_faster_leak_takes_a_place(G_GNUC_UNUSED void **state)
{
    struct model models[] = {{.until = 1e9, .pace = MB},
                             {.from = 10, .until = 1e9, .pace = 1.5 * MB},
                             {.from = 100, .until = 1e9, .pace = 5 * MB}};
    run(models, 3, 1, 0, 100);
    assert_int_equal(models[0].suspect.stage, STAGE_FULL);
    run(models, 3, 1, 100, 300);
    assert_int_equal(models[2].suspect.stage, STAGE_FULL);
    assert_int_equal(models[1].promotions, 0);
}

static void test_one_that_cannot_be_traced_leaves_its_place_to_the_next(G_GNUC_UNUSED void **state)
{
    struct model models[] = {{.until = 1e9, .pace = 9 * MB}, {.until = 1e9, .pace = MB}};
    run(models, 2, 1, 0, 6);
    models[0].suspect.barred = true;
    run(models, 2, 1, 6, 20);
    assert_int_equal(models[1].suspect.stage, STAGE_FULL);
}

static void test_in_any_crowd_the_fastest_lasting_leak_ends_up_traced(G_GNUC_UNUSED void **state)
{
    for (guint32 seed = 0; seed < 10; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct model models[30] = {0};
        for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
            models[i].from = g_rand_int_range(random, 0, 200);
            models[i].until = models[i].from + g_rand_int_range(random, 0, 400);
            models[i].pace = g_rand_double_range(random, 0, MB);
            models[i].tooth = g_rand_int_range(random, 0, 2 * MB);
        }
        struct model *worst = &models[g_rand_int_range(random, 0, G_N_ELEMENTS(models))];
        worst->until = 1e9;
        worst->pace = 3 * MB;
        run(models, G_N_ELEMENTS(models), 1 + seed % 3, 0, 450);
        assert_int_equal(worst->suspect.stage, STAGE_FULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_leak_moves_up_a_stage_at_a_time_and_is_let_go),
        cmocka_unit_test(test_a_slow_leak_keeps_its_place_for_hours),
        cmocka_unit_test(test_only_a_much_faster_leak_takes_a_place),
        cmocka_unit_test(test_one_that_cannot_be_traced_leaves_its_place_to_the_next),
        cmocka_unit_test(test_in_any_crowd_the_fastest_lasting_leak_ends_up_traced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
