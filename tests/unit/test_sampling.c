/* The probes' sampler and the ledger's estimates, run together on planted blocks. */
#include "base/sampling.h"
#include "ledger/ledger.h"
#include "sample_distance.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MEAN 65536
#define TRIALS 400

static void test_distances_follow_the_logarithm(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100000; i++) {
        uint32_t number = i ? g_rand_int(random) >> i % 32 : UINT32_MAX;
        double expected = -log((number | 1) / 0x1p32) * MAX_SAMPLE_BYTES;
        assert_true(fabs((double)sample_distance(number, MAX_SAMPLE_BYTES) - expected) <
                    MAX_SAMPLE_BYTES * 2e-7);
    }
}

struct planting {
    uint64_t sizes[2]; /* in turn */
    unsigned count;
};

/* Allocates the blocks, then frees them. Returns the totals from in between. */
static struct site_totals sample_once(const struct planting *planting, GRand *random)
{
    struct ledger_budget budget = {0};
    struct ledger *ledger = ledger_new(&budget, 4096);
    uint32_t site = ledger_site(ledger, &(struct site_key){.sample_bytes = MEAN});
    uint64_t distance = sample_distance(g_rand_int(random), MEAN), address = 0;
    for (unsigned i = 0; i < planting->count; i++) {
        uint64_t size = planting->sizes[i % 2];
        if (distance >= size) {
            distance -= size;
            continue;
        }
        distance = sample_distance(g_rand_int(random), MEAN);
        struct ledger_event event = {
            .kind = LEDGER_ALLOCATE, .site = site, .address = address += 16, .size = size};
        ledger_apply(ledger, &event, 1, 0);
    }
    struct ledger_cut before, after;
    ledger_cut(ledger, &before);
    for (; address; address -= 16)
        ledger_apply(ledger, &(struct ledger_event){.kind = LEDGER_FREE, .address = address}, 1, 0);
    ledger_cut(ledger, &after);

    struct site_totals totals = g_array_index(before.sites, struct site_totals, site);
    const struct site_totals *freed = &g_array_index(after.sites, struct site_totals, site);
    assert_true(!freed->live_bytes && !freed->live_count && freed->live_variance == 0);
    assert_int_equal(freed->total_bytes, totals.live_bytes);
    ledger_cut_clear(&before);
    ledger_cut_clear(&after);
    ledger_free(ledger);
    return totals;
}

static void test_estimates_are_unbiased_and_margins_hold(G_GNUC_UNUSED void **state)
{
    static const struct planting plantings[] = {
        {{200, 200}, 40000},         {{200000, 200000}, 40}, {{MEAN - 4096, 4096}, 200},
        {{MEAN / 2, MEAN / 2}, 200}, {{200, 200}, 2000},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (const struct planting *p = plantings; p < plantings + G_N_ELEMENTS(plantings); p++) {
        double truth = (double)(p->sizes[0] + p->sizes[1]) * p->count / 2;
        double bytes = 0, count = 0, margins = 0, squares = 0;
        unsigned held = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            struct site_totals totals = sample_once(p, random);
            double margin = (double)sampling_margin(totals.live_bytes, totals.live_variance);
            double error = (double)totals.live_bytes - truth;
            bytes += (double)totals.live_bytes / TRIALS;
            count += (double)totals.live_count / TRIALS;
            margins += margin / TRIALS;
            squares += error * error / TRIALS;
            held += fabs(error) <= margin;
        }
        assert_true(fabs(bytes - truth) < 3 * sqrt(squares / TRIALS));
        assert_true(fabs(count / p->count - 1) < 0.05);
        assert_in_range(held, TRIALS * 94 / 100, TRIALS);
        assert_true(margins < 3.2 * sqrt(squares));
    }
}

static void test_a_block_that_is_sure_to_be_sampled_is_exact(G_GNUC_UNUSED void **state)
{
    const uint64_t size = (UINT64_C(1) << 60) + 1;
    double weight = sampling_weight(size, MEAN);
    assert_int_equal(sampling_scale(size, weight), size);
    assert_string_equal(sampling_margin_text(size, sampling_variance(size, weight)).text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_distances_follow_the_logarithm),
        cmocka_unit_test(test_estimates_are_unbiased_and_margins_hold),
        cmocka_unit_test(test_a_block_that_is_sure_to_be_sampled_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
