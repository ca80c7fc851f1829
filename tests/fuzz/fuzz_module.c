/* Everything that the tracer itself reads from a module to place its probes. */
#include "fuzz.h"

#include "allocators/allocators.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Module) module = module_from_fd(fuzz_file(data, size), "input", NULL);
    if (!module)
        return 0;
    struct allocator_search search = {.named_by_user = true, .no_return_probes = size % 2};
    g_autoptr(GPtrArray) allocators = allocators_find(module, &search);
    for (unsigned i = 0; i < allocators->len; i++) {
        const struct allocator *allocator = allocators->pdata[i];
        for (unsigned j = 0; j < allocator->points->len; j++)
            g_assert_true(g_array_index(allocator->points, struct probe_point, j).file_offset <
                          size);
    }
    return 0;
}
