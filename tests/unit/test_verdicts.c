/* Seeded growth shapes, each judged as a site's history would be. The table that this prints is the
 * one in docs/reports.md. */
#include "analysis/history.h"
#include "base/units.h"

#include <math.h>
#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

#define SEEDS 100

/* One run of a shape. Time goes from 0 to 1. */
struct run {
    GRand *random;
    double a, b; /* from 0 to 1, fixed for the run */
    double state;
    double step; /* since the last reading */
};

struct shape {
    const char *name;
    bool leaks;
    unsigned least_right; /* of SEEDS */
    double (*level)(double t, struct run *run);
};

static double between(double from, double to, double part)
{
    return from + (to - from) * part;
}

static double noise(struct run *run)
{
    return g_rand_double(run->random);
}

static double teeth(double t, double count)
{
    return fmod(t * count, 1);
}

static double walk(struct run *run)
{
    return run->state += (noise(run) - 0.5) * sqrt(12 * run->step);
}

static double arrivals(struct run *run, double count)
{
    for (int i = 0; i < 16; i++)
        run->state += noise(run) < count * run->step / 16;
    return run->state / count;
}

#define SHAPES(X)                                                                                 \
    X(even, "an even leak", true, 100, t)                                                         \
    X(trickle, "a trickle on top of 50 times as much", true, 100, (t > 0) * 50 + t)               \
    X(noisy, "a leak under noise of a fifth its size", true, 95, t + noise(run) / 5)              \
    X(random_leak, "a leak at 60 random moments", true, 90, arrivals(run, 60))                    \
    X(bursts, "a leak in 6 to 20 even bursts", true, 95, floor(t *between(6, 20, run->a)))        \
    X(after_start, "a leak after a large start-up", true, 100, MIN(t * 400, 20) + t)              \
    X(after_spike, "a leak after a spike at start-up", true, 100, t + (t > 0.02 && t < 0.1) * 30) \
    X(late, "a leak that starts half way or sooner", true, 100, MAX(0, t - run->a / 2))           \
    X(very_late, "a leak that starts at 60 to 90%", true, 40,                                     \
      MAX(0, t - between(0.6, 0.9, run->a)))                                                      \
    X(faster, "a leak that speeds up", true, 100, pow(t, between(1.5, 3, run->a)))                \
    X(root, "a leak that slows like a square root", true, 100, sqrt(t))                           \
    X(tides, "a leak that follows rising and falling load", true, 95,                             \
      t + sin(t * between(20, 60, run->a)) / 60)                                                  \
    X(on_teeth, "a leak under a sawtooth of a third its size", true, 95,                          \
      t + teeth(t, between(8, 30, run->a)) / 3)                                                   \
    X(under_teeth, "a leak under a sawtooth of twice its size", true, 0,                          \
      t + 2 * teeth(t, between(8, 30, run->a)))                                                   \
    X(doubling, "one buffer that keeps doubling", true, 85,                                       \
      t > 0 ? exp2(floor(log2(t) + run->a)) : 0)                                                  \
    X(constant, "a constant", false, 100, t > 0)                                                  \
    X(pool, "a pool that fills at once, at any time", false, 100, t > run->a)                     \
    X(slow_pool, "a pool that fills for up to 70% of the time", false, 100,                       \
      MIN(t, between(0.1, 0.7, run->a)))                                                          \
    X(nearly, "a pool that fills for 80 to 95% of the time", false, 65,                           \
      MIN(t, between(0.8, 0.95, run->a)))                                                         \
    X(two_pools, "two steps up", false, 100, (t > run->a) + (t > run->b))                         \
    X(cache, "a cache that levels off", false, 100, 1 - exp(-t * between(2, 20, run->a)))         \
    X(noisy_cache, "a cache that levels off, with noise", false, 95,                              \
      1 - exp(-t * between(4, 20, run->a)) + noise(run) / 20)                                     \
    X(sawtooth, "a sawtooth of 2 to 30 teeth", false, 98, teeth(t, between(2, 30, run->a)))       \
    X(second_tooth, "a sawtooth in its second tooth", false, 100,                                 \
      teeth(t, between(1.05, 2, run->a)))                                                         \
    X(wave, "a wave", false, 100, 1 - cos(t * between(8, 60, run->a)))                            \
    X(churn, "random churn", false, 100, noise(run))                                              \
    X(wander, "a random walk", false, 85, fabs(walk(run)))                                        \
    X(released, "a rise that is then freed", false, 100,                                          \
      t < between(0.5, 0.99, run->a) ? t : 0.01)                                                  \
    X(shrinking, "a slow fall", false, 100, (t > 0) * (2 - t))

#define DEFINE_LEVEL(id, name, leaks, least_right, formula)                 \
    static double id(G_GNUC_UNUSED double t, G_GNUC_UNUSED struct run *run) \
    {                                                                       \
        return (formula);                                                   \
    }
#define SHAPE_ROW(id, name, leaks, least_right, formula) {name, leaks, least_right, id},

SHAPES(DEFINE_LEVEL)
static const struct shape shapes[] = {SHAPES(SHAPE_ROW)};

/* From 20 to 600 readings about 5 seconds apart, of a site of 100 KB to 1 GB. */
static enum verdict judge(const struct shape *shape, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct run run = {.random = random};
    run.a = noise(&run);
    run.b = noise(&run);
    unsigned readings = (unsigned)(20 * pow(30, noise(&run)));
    double size = 1e5 * pow(1e4, noise(&run));
    run.step = 1.0 / readings;

    struct history *history = history_new();
    struct process_snapshot *process = process_snapshot_new();
    process->pid = 4242;
    process->level = LEVEL_DETAIL;
    struct site blank = {.backtrace = backtrace_new(NULL, 0, true), .category = "program"};
    struct site *site = (struct site *)g_array_append_val(process->sites, blank)->data;
    site->live_count = shape->level == doubling ? 1 : 1000;
    for (unsigned i = 0; i <= readings; i++) {
        double t = i ? (i - noise(&run) / 10) / readings : 0;
        process->watched_seconds = t * readings * 5;
        site->live_bytes = site->usage.resident = (uint64_t)(size * shape->level(t, &run));
        history_complete(history, process);
    }
    enum verdict verdict = site->verdict;
    process_snapshot_unref(process);
    history_free(history);
    return verdict;
}

static void test_shapes(G_GNUC_UNUSED void **state)
{
    unsigned short_of_the_mark = 0;
    puts("| shape | leaks | growing | steady | unknown |\n|---|---|---|---|---|");
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        unsigned counts[3] = {0};
        for (unsigned seed = 0; seed < SEEDS; seed++)
            counts[judge(&shapes[i], seed)]++;
        unsigned growing = counts[VERDICT_GROWING];
        bool enough = (shapes[i].leaks ? growing : SEEDS - growing) >= shapes[i].least_right;
        printf("| %s | %s | %u | %u | %u |%s\n", shapes[i].name, shapes[i].leaks ? "yes" : "no",
               growing, counts[VERDICT_STEADY], counts[VERDICT_UNKNOWN], enough ? "" : " TOO FEW");
        short_of_the_mark += !enough;
    }
    assert_int_equal(short_of_the_mark, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_shapes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
