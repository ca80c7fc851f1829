#include "probe_points.h"

#include <fcntl.h>
#include <setjmp.h>

#include <cmocka.h>

void assert_sound_points(const GPtrArray *allocators)
{
    g_autoptr(GHashTable) addresses = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < allocators->len; i++) {
        const struct allocator *allocator = allocators->pdata[i];
        for (unsigned j = 0; j < allocator->points->len; j++) {
            struct probe_point *point = &g_array_index(allocator->points, struct probe_point, j);
            const struct call_probe *call = &point->call;
            bool ends_call = call->kind == CALL_FREE || call->kind == CALL_RESULT;
            assert_true(g_hash_table_add(addresses, &point->address));
            assert_int_equal(call->size == OPERAND_NONE, ends_call);
            assert_int_equal(call->pointer == OPERAND_NONE, call->kind == CALL_ALLOCATE);
            assert_false(ends_call && call->has_return_probe);
            assert_int_equal(call->heap != 0, allocator->is_pool);
        }
    }
}

GPtrArray *allocators_in(const char *path, const struct allocator_search *search)
{
    /* Allocators only borrow their module, so it is kept until the program ends. */
    static GSList *modules;
    struct module *module = module_from_fd(open(path, O_RDONLY | O_CLOEXEC), path, NULL);
    if (!module)
        fail_msg("cannot open %s", path);
    modules = g_slist_prepend(modules, module);
    GPtrArray *allocators =
        allocators_find(module, search ? search : &(struct allocator_search){0});
    assert_sound_points(allocators);
    return allocators;
}

static struct symbol find_symbol(const struct allocator *allocator, const char *name)
{
    struct symbol symbol;
    module_find_symbols(allocator->module, &name, 1, &symbol);
    return symbol;
}

uint64_t address_of(const struct allocator *allocator, const char *symbol)
{
    return find_symbol(allocator, symbol).address;
}

const struct probe_point *point_at(const struct allocator *allocator, const char *symbol,
                                   uint64_t offset)
{
    uint64_t address = address_of(allocator, symbol);
    assert_int_not_equal(address, 0);
    for (unsigned i = 0; i < allocator->points->len; i++)
        if (g_array_index(allocator->points, struct probe_point, i).address == address + offset)
            return &g_array_index(allocator->points, struct probe_point, i);
    return NULL;
}

const struct probe_point *entrance_of(const struct allocator *allocator, const char *function)
{
    struct symbol symbol = find_symbol(allocator, function);
    assert_int_not_equal(symbol.address, 0);
    for (unsigned i = 0; i < allocator->points->len; i++) {
        const struct probe_point *point = &g_array_index(allocator->points, struct probe_point, i);
        if (point->call.kind != CALL_RESULT && point->address - symbol.address < symbol.size)
            return point;
    }
    return NULL;
}
