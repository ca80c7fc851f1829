#include "runtime/hotspot/scopes.h"

#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/numbers.h"

#define MAX_INLINED 256
#define LONGEST_SCOPE 15 /* bytes, for the three numbers that we read */

struct tables {
    uint64_t pcs, pcs_end; /* PcDesc, in order of pc */
    uint64_t scopes, metadata;
};

struct scope {
    uint64_t method;
    uint32_t bci;
};

static struct tables find_tables(const struct vm *vm, uint64_t method)
{
    uint64_t pcs = vm_field(vm, method, "nmethod::_scopes_pcs_offset", 4);
    uint64_t scopes = vm_field(vm, method, "nmethod::_scopes_data_offset", 4);
    if (vm_has(vm, "nmethod::_immutable_data")) {
        uint64_t data = vm_field(vm, method, "nmethod::_immutable_data", 8);
        return (struct tables){data + pcs, data + scopes, data + scopes,
                               vm_field(vm, method, "CodeBlob::_mutable_data", 8) +
                                   vm_field(vm, method, "CodeBlob::_relocation_size", 4)};
    }
    return (struct tables){
        method + pcs, method + vm_field(vm, method, "nmethod::_dependencies_offset", 4),
        vm_field(vm, method, "CompiledMethod::_scopes_data_begin", 8) ?: method + scopes,
        method + vm_field(vm, method, "nmethod::_metadata_offset", 4)};
}

/* The offset of the innermost scope, or 0. */
static uint32_t find_scope(const struct vm *vm, const struct tables *tables, int64_t pc_offset)
{
    uint64_t size = vm_value(vm, "PcDesc"), low = 0;
    uint64_t high =
        size && tables->pcs < tables->pcs_end ? (tables->pcs_end - tables->pcs) / size : 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2, entry = tables->pcs + middle * size;
        int32_t offset = (int32_t)vm_field(vm, entry, "PcDesc::_pc_offset", 4);
        if (offset == pc_offset)
            return vm_field(vm, entry, "PcDesc::_scope_decode_offset", 4);
        if (offset < pc_offset)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* A scope is the offset of its caller's, an index from 1 into the metadata, and a bci plus 1.
 * Returns how many there are, or 0 if the chain is broken. */
static size_t read_scopes(const struct vm *vm, const struct tables *tables, uint32_t offset,
                          struct scope *scopes)
{
    size_t count = 0;
    while (offset) {
        uint8_t bytes[LONGEST_SCOPE];
        struct numbers numbers = {bytes, bytes + sizeof(bytes), vm->version, false};
        if (count == MAX_INLINED ||
            !target_read_memory(vm->target, tables->scopes + offset, bytes, sizeof(bytes)))
            return 0;
        offset = numbers_read(&numbers);
        uint64_t index = numbers_read(&numbers);
        scopes[count].method = index ? vm_read(vm, tables->metadata + (index - 1) * 8, 8) : 0;
        /* A synchronized method that is taking its lock is at -1, which is its first line. */
        uint32_t position = numbers_read(&numbers);
        scopes[count++].bci = position ? position - 1 : 0;
    }
    return count;
}

void scopes_name(const struct vm *vm, const struct blob *method, uint64_t pc, GPtrArray *frames)
{
    struct scope scopes[MAX_INLINED];
    struct tables tables = find_tables(vm, method->address);
    uint64_t compiled = vm_field(vm, method->address, "nmethod::_method", 8);
    size_t count = read_scopes(vm, &tables,
                               find_scope(vm, &tables, (int64_t)(pc - method->code_start)), scopes);
    if (!count || scopes[count - 1].method != compiled) {
        scopes[0] = (struct scope){compiled, NO_BCI};
        count = 1;
    }
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(frames, methods_name(vm, scopes[i].method, scopes[i].bci));
}
