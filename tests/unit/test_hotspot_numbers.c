/* HotSpot's compressed numbers and line tables, in the old encoding and the new. */
#include "runtime/hotspot/numbers.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct numbers stream_of(const uint8_t *bytes, size_t size, unsigned version)
{
    return (struct numbers){bytes, bytes + size, version, false};
}

static void write_number(GByteArray *bytes, uint32_t value, unsigned version)
{
    unsigned excluded = version >= 20, low = 192 - excluded;
    for (unsigned i = 0; i < 4 && value >= low; i++) {
        g_byte_array_append(bytes, &(uint8_t){192 + (value - low) % 64}, 1);
        value = (value - low) / 64;
    }
    g_byte_array_append(bytes, &(uint8_t){value + excluded}, 1);
}

static void reads_known_numbers(void **state G_GNUC_UNUSED)
{
    const uint8_t bytes[] = {1, 191, 192, 1, 255, 191};
    struct numbers old = stream_of(bytes, sizeof(bytes), 17);
    struct numbers new = stream_of(bytes, sizeof(bytes), 21);
    const uint32_t expected[][2] = {{1, 0}, {191, 190}, {256, 191}, {12479, 12414}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        assert_int_equal(numbers_read(&old), expected[i][0]);
        assert_int_equal(numbers_read(&new), expected[i][1]);
    }
    assert_false(old.overrun);
    assert_int_equal(numbers_read(&old), 0);
    assert_true(old.overrun);
}

static void reads_back_any_number(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (unsigned i = 0; i < 20000; i++) {
        unsigned version = i % 2 ? 8 : 25;
        uint32_t value = g_rand_int(random) >> g_rand_int_range(random, 0, 32);
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        write_number(bytes, value, version);
        struct numbers numbers = stream_of(bytes->data, bytes->len, version);
        assert_int_equal(numbers_read(&numbers), value);
        assert_ptr_equal(numbers.next, numbers.end);
    }
}

/* Line 40 from 0, 42 from 5, 41 from 30, and then, out of order, 50 from 20. */
static const uint8_t line_table[] = {0xff, 0, 80, 5 << 3 | 2, 0xff, 50, 1, 0xff, 19, 18, 0};

static void finds_the_entry_at_or_before_an_index(void **state G_GNUC_UNUSED)
{
    const uint32_t lines[][2] = {{0, 40}, {4, 40}, {5, 42}, {19, 42}, {29, 50}, {30, 41}, {99, 41}};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        struct numbers table = stream_of(line_table, sizeof(line_table), 11);
        assert_int_equal(numbers_find_line(&table, lines[i][0]), lines[i][1]);
    }
}

static void a_table_without_its_end_gives_no_line(void **state G_GNUC_UNUSED)
{
    for (size_t size = 0; size < sizeof(line_table); size++) {
        struct numbers table = stream_of(line_table, size, 11);
        assert_int_equal(numbers_find_line(&table, 29), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_known_numbers),
        cmocka_unit_test(reads_back_any_number),
        cmocka_unit_test(finds_the_entry_at_or_before_an_index),
        cmocka_unit_test(a_table_without_its_end_gives_no_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
