#include "base/units.h"

#include <setjmp.h>

#include <cmocka.h>

static void test_sizes_are_read_as_people_type_them(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"0", 0},           {"4096", 4096},        {"12b", 12},
        {"512k", 524288},   {"512K", 524288},      {"512KB", 524288},
        {"512KiB", 524288}, {" 2 mb\r", 2097152},  {"1.5g", 1610612736},
        {".5k", 512},       {"1T", 1099511627776},
    };
    uint64_t bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(units_parse_size(cases[i].text, &bytes, NULL));
        assert_int_equal(bytes, cases[i].bytes);
    }
    static const char *const bad[] = {"",    "k",     "-1",  "1,5k", "1.2.3",   "0x10",
                                      "1e3", "5 k b", "inf", ".",    "9999999T"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(units_parse_size(bad[i], &bytes, NULL));
}

static void test_times_are_read_in_the_unit_of_their_option(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text;
        uint64_t bare_ms, ms;
    } cases[] = {
        {"500ms", 1000, 500},  {"30s", 1, 30000}, {"5m", 1000, 300000},
        {"2H", 1000, 7200000}, {"7", 1000, 7000}, {"7", 1, 7},
        {"0.1", 1000, 100},    {"1.1s", 1, 1100}, {"0.0001", 1000, 1},
    };
    uint64_t ms;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(units_parse_time(cases[i].text, cases[i].bare_ms, &ms, NULL));
        assert_int_equal(ms, cases[i].ms);
    }
    assert_false(units_parse_time("1m30s", 1000, &ms, NULL));
    assert_false(units_parse_time("5k", 1000, &ms, NULL));
}

static void test_figures_read_well(G_GNUC_UNUSED void **state)
{
    assert_string_equal(units_size(999, 0).text, "999 B");
    assert_string_equal(units_size(1023, 0).text, "1.0 KB");
    assert_string_equal(units_size(11 * MB, 0).text, "11 MB");
    assert_string_equal(units_size(4 * GB, MB).text, "4096 MB");
    assert_string_equal(units_size(MB, 1).text, "1048576 B");
    assert_string_equal(units_change(-3 * (int64_t)KB, 0).text, "-3.0 KB");
    assert_string_equal(units_rate(262144).text, "15 MB/min");
    assert_string_equal(units_rate(1).text, "3.5 KB/h");
    assert_string_equal(units_time(59.6).text, "1m");
    assert_string_equal(units_time(725).text, "12m 5s");
    assert_string_equal(units_time(9 * 86400 + 4 * 3600).text, "9d 4h");
    assert_string_equal(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(units_count_of(1004, "block").text, "1,004 blocks");
}

static void test_a_printed_size_reads_back_within_its_rounding(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 2000; i++) {
        uint64_t bytes = (uint64_t)g_rand_int(random) << 12 >> g_rand_int_range(random, 0, 44),
                 read;
        assert_true(units_parse_size(units_size(bytes, 0).text, &read, NULL));
        assert_in_range(read, bytes - bytes / 19, bytes + bytes / 19);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes_are_read_as_people_type_them),
        cmocka_unit_test(test_times_are_read_in_the_unit_of_their_option),
        cmocka_unit_test(test_figures_read_well),
        cmocka_unit_test(test_a_printed_size_reads_back_within_its_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
