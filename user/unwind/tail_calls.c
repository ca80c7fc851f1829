#include "unwind/tail_calls.h"

#include "allocators/code.h"
#include "unwind/cfi.h"

#define MOST_FUNCTION_BYTES 16384

/* Reading the call is the costly part, and is done once for each address. */
static const struct code_range *function_called_at(const struct location *location)
{
    GQuark key = g_quark_from_static_string("callees");
    GHashTable *callees = module_get_data(location->module, key);
    if (!callees) {
        callees = g_hash_table_new(NULL, NULL);
        module_set_data(location->module, key, callees, (GDestroyNotify)g_hash_table_unref);
    }
    void *known;
    if (g_hash_table_lookup_extended(callees, ADDRESS_KEY(location->address), NULL, &known))
        return known;

    struct code *code = code_of(location->module);
    struct instruction call;
    /* A call through the linker's stub may be bound to another module. */
    bool direct = code_call_before(code, location->address + 1, &call) &&
                  code_destination(code, &call).address == call.target;
    uint64_t target = direct ? call.target : 0;
    const struct code_range *function = code_function(code, target);
    if (function && (function->start != target || function->end - target > MOST_FUNCTION_BYTES))
        function = NULL;
    g_hash_table_insert(callees, ADDRESS_KEY(location->address), (void *)function);
    return function;
}

static bool holds(const struct code_range *range, uint64_t address)
{
    return address >= range->start && address < range->end;
}

static bool is_entry(const GPtrArray *allocators, const struct module *module, uint64_t address)
{
    for (guint i = 0; i < allocators->len; i++) {
        const struct allocator *allocator = allocators->pdata[i];
        for (guint j = 0; allocator->module == module && j < allocator->entries->len; j++)
            if (holds(&g_array_index(allocator->entries, struct code_range, j), address))
                return true;
    }
    return false;
}

/* Unlike a jump to the function's own cold part, a tail call comes with the frame taken down. */
static bool has_no_frame(struct module *module, const struct code_range *function, uint64_t address)
{
    union rule at_entry = cfi_rule(module, function->start), here = cfi_rule(module, address);
    return here.kind == at_entry.kind && here.offset == at_entry.offset;
}

/* The function's one jump to the callee, or else its only tail call; 0 if there is no telling. */
static uint64_t find_jump(struct module *module, const struct code_range *function,
                          const struct location *callee)
{
    struct code *code = code_of(module);
    const struct code_range *reached =
        callee && callee->module == module ? code_function(code, callee->address) : NULL;
    uint64_t any = 0, straight = 0;
    unsigned count = 0, straight_count = 0;
    for (const struct instruction *at = code_at(code, function->start);
         at && at->address < function->end; at = code_at(code, at->next)) {
        if ((at->flow != FLOW_JUMP && at->flow != FLOW_BRANCH) || holds(function, at->target))
            continue;
        bool is_straight = reached && holds(reached, code_destination(code, at).address);
        if (has_no_frame(module, function, at->address)) {
            any = at->address;
            count++;
            straight = is_straight ? any : straight;
            straight_count += is_straight;
        } else if (is_straight) {
            return 0;
        }
    }
    return straight_count == 1 ? straight : count == 1 ? any : 0;
}

/* A hot stack would search the same function again and again. */
static uint64_t recall_jump(struct module *module, const struct code_range *function,
                            const struct location *callee)
{
    GQuark key = g_quark_from_static_string("tail calls");
    GHashTable *jumps = module_get_data(module, key);
    if (!jumps) {
        jumps = g_hash_table_new(NULL, NULL);
        module_set_data(module, key, jumps, (GDestroyNotify)g_hash_table_unref);
    }
    uint64_t from = callee && callee->module == module ? callee->address : 0;
    void *pair = ADDRESS_KEY(hash_mix(function->start << 32, from)), *jump;
    if (!g_hash_table_lookup_extended(jumps, pair, NULL, &jump)) {
        jump = ADDRESS_KEY(find_jump(module, function, callee));
        g_hash_table_insert(jumps, pair, jump);
    }
    return (uintptr_t)jump;
}

void tail_calls_restore(GArray *locations, const GPtrArray *allocators)
{
    for (guint i = allocators ? 0 : 1; i < locations->len; i++) {
        const struct location *caller = &g_array_index(locations, struct location, i);
        const struct location *callee = i ? caller - 1 : NULL;
        struct module *module = caller->module;
        const struct code_range *function =
            module && (!callee || callee->kind != FRAME_KERNEL) ? function_called_at(caller) : NULL;
        if (!function || (callee ? callee->module == module && holds(function, callee->address)
                                 : is_entry(allocators, module, function->start)))
            continue;
        struct location gone = {.kind = FRAME_NATIVE,
                                .tail_call = true,
                                .module = module,
                                .address = recall_jump(module, function, callee)};
        if (gone.address)
            g_array_insert_vals(locations, i++, &gone, 1);
    }
}
