#include "allocators/inventory.h"

#include "allocators/catalog.h"

static const char *const signs_of_exceptions[] = {
    "__cxa_throw",
    "__gxx_personality_v0",
    "_Unwind_Resume",
    "_Unwind_RaiseException",
    "rust_eh_personality",
    "_Znwm",
    "_Znam",
};
static const char loader_marker[] = "_rtld_global";
static const char go_start[] = "runtime.text", go_end[] = "runtime.etext";

struct wanted {
    struct definition definition;
    bool mentioned, defined;
};

static void want(GHashTable *names, const char *prefix, const char *name)
{
    g_hash_table_insert(names, g_strconcat(prefix, name, NULL), g_new0(struct wanted, 1));
}

static void want_entries(GHashTable *names, const char *prefix, const struct entry_point *table)
{
    for (; table && table->name; table++)
        want(names, prefix, table->name);
}

static GHashTable *wanted_names(const struct allocator_search *search)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    want_entries(names, "", standard_entries);
    want_entries(names, "", operator_entries);
    for (const struct known_allocator *known = known_allocators; known->name; known++) {
        want_entries(names, "", known->entries);
        for (const char *const *prefix = known->prefixes; *prefix; prefix++)
            want_entries(names, *prefix, standard_entries);
        for (const char *const *marker = known->markers; *marker; marker++)
            want(names, "", *marker);
    }
    if (search->prefix)
        want_entries(names, search->prefix, standard_entries);
    for (size_t i = 0; i < search->pool_count; i++) {
        want(names, "", search->pools[i].allocate);
        want(names, "", search->pools[i].release);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(signs_of_exceptions); i++)
        want(names, "", signs_of_exceptions[i]);
    want(names, "", loader_marker);
    want(names, "", go_start);
    want(names, "", go_end);
    return names;
}

static void visit(const struct symbol *symbol, void *names)
{
    struct wanted *wanted = g_hash_table_lookup(names, symbol->name);
    if (!wanted)
        return;
    wanted->mentioned = true;
    if (!symbol->defined || wanted->definition.global)
        return;
    if (wanted->defined && !symbol->global) {
        wanted->definition.ambiguous |= wanted->definition.range.start != symbol->address;
        return;
    }
    wanted->defined = true;
    wanted->definition = (struct definition){
        .range = {symbol->address, symbol->address + MAX(symbol->size, 1)},
        .global = symbol->global,
        .function = symbol->function,
        .indirect = symbol->indirect,
    };
}

static struct code_range find_go_code(const struct inventory *inventory)
{
    const struct definition *start = inventory_find(inventory, "", go_start);
    const struct definition *end = inventory_find(inventory, "", go_end);
    return start && end ? (struct code_range){start->range.start, end->range.start}
                        : (struct code_range){0};
}

struct inventory *inventory_take(const struct module *module, const struct allocator_search *search)
{
    struct inventory *inventory = g_new0(struct inventory, 1);
    inventory->definitions = wanted_names(search);
    module_visit_symbols(module, visit, inventory->definitions);

    for (size_t i = 0; i < G_N_ELEMENTS(signs_of_exceptions); i++) {
        const struct wanted *sign =
            g_hash_table_lookup(inventory->definitions, signs_of_exceptions[i]);
        inventory->may_throw |= sign->mentioned;
    }
    inventory->is_loader = inventory_find(inventory, "", loader_marker) != NULL;
    inventory->go_code = find_go_code(inventory);
    return inventory;
}

void inventory_free(struct inventory *inventory)
{
    g_hash_table_unref(inventory->definitions);
    g_free(inventory);
}

const struct definition *inventory_find(const struct inventory *inventory, const char *prefix,
                                        const char *name)
{
    g_autofree char *whole = g_strconcat(prefix, name, NULL);
    const struct wanted *wanted = g_hash_table_lookup(inventory->definitions, whole);
    return wanted && wanted->defined ? &wanted->definition : NULL;
}
