#include "unwind/stack_table.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define MOST_FRAMES 3

#define LOCATIONS 64

static struct frame *named;

/* Each bit of the digit decides one field. The table never follows a module. */
static struct location location_of(unsigned digit)
{
    return (struct location){.kind = digit & 1 ? FRAME_JIT : FRAME_KERNEL,
                             .tail_call = digit & 2,
                             .signal_return = digit & 4,
                             .address = digit & 8,
                             .module = digit & 16 ? (struct module *)&named : NULL,
                             .named = digit & 32 ? named : NULL};
}

static void stacks_are_one_pointer_exactly_when_they_are_equal(G_GNUC_UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) by_number = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct stack_table *table = stack_table_new();
    named = frame_new(&(struct frame){.function = "named"});
    for (int round = 0; round < 20000; round++) {
        struct location locations[MOST_FRAMES];
        uint32_t depth = g_rand_int_range(random, 0, MOST_FRAMES + 1);
        bool complete = g_rand_boolean(random), may_add = g_rand_boolean(random);
        unsigned number = 2 + complete;
        for (uint32_t i = 0; i < depth; i++) {
            unsigned digit = g_rand_int_range(random, 0, LOCATIONS);
            locations[i] = location_of(digit);
            number = number * LOCATIONS + digit;
        }
        uint64_t bytes = stack_table_bytes(table);
        const struct stack *stack = stack_table_intern(table, locations, depth, complete, may_add);
        const struct stack *known = g_hash_table_lookup(by_number, GUINT_TO_POINTER(number));
        if (known || !may_add) {
            assert_ptr_equal(stack, known);
            assert_int_equal(stack_table_bytes(table), bytes);
            continue;
        }
        assert_true(g_hash_table_add(seen, (void *)stack));
        g_hash_table_insert(by_number, GUINT_TO_POINTER(number), (void *)stack);
        assert_int_equal(stack->depth, depth);
        for (uint32_t i = 0; i < depth; i++)
            assert_int_equal(stack->locations[i]->address, locations[i].address);
    }
    stack_table_free(table);
    frame_unref(g_steal_pointer(&named));
}

static void a_frame_that_is_known_costs_a_pointer(G_GNUC_UNUSED void **state)
{
    struct location locations[100];
    for (unsigned i = 0; i < G_N_ELEMENTS(locations); i++)
        locations[i] = (struct location){.address = i};
    struct stack_table *table = stack_table_new();
    stack_table_intern(table, locations, 100, true, true);
    uint64_t first = stack_table_bytes(table);
    stack_table_intern(table, locations, 99, true, true);
    assert_in_range(stack_table_bytes(table) - first, 99 * sizeof(void *), 110 * sizeof(void *));
    stack_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_are_one_pointer_exactly_when_they_are_equal),
        cmocka_unit_test(a_frame_that_is_known_costs_a_pointer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
