#include "inject/routes.h"

#include "allocators/catalog.h"

#include <string.h>

/* In these, a block from malloc may go to operator delete. Debugging builds check for that. */
static bool is_known_allocator_library(const struct module *module)
{
    const char *name = module_name(module);
    for (const struct known_allocator *known = known_allocators; known->name; known++) {
        if (known->library && g_str_has_prefix(name, known->library))
            return !strstr(name, "debug");
    }
    return false;
}

/* The standard libraries' operators call malloc and free, and need no hook. */
static void choose_functions(struct routes *routes, const struct linkage *linkage)
{
    const struct links *links = links_of(routes->library.module);
    struct sampler_allocator *allocator = &routes->allocator;
    bool hooks_new =
        is_known_allocator_library(routes->library.module) && links_find_export(links, "memalign");
    for (int hook = 0; hook < HOOK_COUNT; hook++) {
        const struct export *export = links_find_export(links, hook_names[hook]);
        bool is_new = g_str_has_prefix(hook_names[hook], "_Zn");
        routes->misses_new |= export && is_new && !hooks_new;
        if (!export || export->indirect || (is_new && !hooks_new))
            continue;
        allocator->functions[hook] = routes->library.bias + export->address;
        allocator->insides[hook].start = allocator->functions[hook];
        allocator->insides[hook].size = export->size;
    }
    const struct mapping *code = maps_find(linkage->mappings, allocator->functions[HOOK_malloc]);
    if (hooks_new && code) {
        allocator->insides[HOOK_malloc].start = code->start;
        allocator->insides[HOOK_malloc].size = code->end - code->start;
    }
}

/* HOOK_COUNT if none of the functions is at the address. */
static int hook_for(const struct routes *routes, uint64_t function)
{
    int hook = 0;
    while (hook < HOOK_COUNT && routes->allocator.functions[hook] != function)
        hook++;
    return hook;
}

static void list_names(struct routes *routes)
{
    const GArray *exports = links_of(routes->library.module)->exports;
    routes->names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < exports->len; i++) {
        const struct export *export = &g_array_index(exports, struct export, i);
        int hook = hook_for(routes, routes->library.bias + export->address);
        if (hook < HOOK_COUNT && !export->indirect)
            g_hash_table_add(routes->names, export->name);
    }
}

enum outcome routes_find(struct routes *routes, const struct linkage *linkage, GError **error)
{
    if (!linkage->settled)
        return postpone(error, "its dynamic linker is busy");
    for (guint i = 0; i < linkage->libraries->len; i++) {
        const struct library *library = &g_array_index(linkage->libraries, struct library, i);
        if (!library->module || !links_of(library->module)->readable)
            return refuse(error, "the symbols of %s cannot be read",
                          maps_find(linkage->mappings, library->dynamic)->path);
        /* Before 2.32, glibc's linker exports the malloc that it uses until the real one is there.
         */
        const struct links *links = links_of(library->module);
        if (!links_find_export(links, "malloc") || (i && links->debug && !links->debug_pointer))
            continue;
        const char *name = module_name(library->module);
        if (i == 0)
            return refuse(error, "%s has an allocator linked in, which it calls directly", name);
        *routes = (struct routes){.library = {module_ref(library->module), library->bias}};
        choose_functions(routes, linkage);
        list_names(routes);
        if (!routes->allocator.functions[HOOK_malloc] || !routes->allocator.functions[HOOK_free])
            return refuse(error, "%s has no plain malloc and free", name);
        return OUTCOME_DONE;
    }
    return postpone(error, "none of its libraries has a malloc");
}

void routes_clear(struct routes *routes)
{
    g_clear_pointer(&routes->names, g_hash_table_unref);
    g_clear_pointer(&routes->library.module, module_unref);
}

struct plan {
    const struct routes *routes;
    const struct linkage *linkage;
    uint64_t leads[2][HOOK_COUNT]; /* by enum destination */
    enum destination destination;
    GArray *edits;
};

static bool read_word(const struct plan *plan, uint64_t address, uint64_t inode, uint64_t *word)
{
    const struct mapping *mapping = maps_find(plan->linkage->mappings, address);
    /* A copied variable may lie in the anonymous end of .bss. */
    return mapping && !mapping->shared && (!inode || mapping->inode == inode) &&
           target_read_memory(plan->linkage->target, address, word, sizeof *word);
}

/* Returns whether the word, with the bias added, leads to either end of a hook. */
static bool plan_word(struct plan *plan, uint64_t address, uint64_t word, uint64_t bias)
{
    for (int hook = 0; hook < HOOK_COUNT; hook++) {
        if (!plan->leads[TO_ALLOCATOR][hook])
            continue;
        if (word + bias == plan->leads[plan->destination][hook])
            return true;
        if (word + bias == plan->leads[!plan->destination][hook]) {
            struct edit edit = {address, plan->leads[plan->destination][hook] - bias};
            g_array_append_val(plan->edits, edit);
            return true;
        }
    }
    return false;
}

static bool plan_exports(struct plan *plan)
{
    const struct loaded_module *library = &plan->routes->library;
    const GArray *exports = links_of(library->module)->exports;
    bool all_known = true;
    for (guint i = 0; i < exports->len; i++) {
        const struct export *export = &g_array_index(exports, struct export, i);
        uint64_t address = library->bias + export->entry, word;
        if (hook_for(plan->routes, library->bias + export->address) < HOOK_COUNT &&
            !export->indirect)
            all_known &=
                read_word(plan, address, 0, &word) && plan_word(plan, address, word, library->bias);
    }
    return all_known;
}

static void plan_imports(struct plan *plan, const struct library *library)
{
    const GArray *imports = links_of(library->module)->imports;
    for (guint i = 0; i < imports->len; i++) {
        const struct import *import = &g_array_index(imports, struct import, i);
        uint64_t address = library->bias + import->slot, word;
        if ((!import->name || g_hash_table_contains(plan->routes->names, import->name)) &&
            read_word(plan, address, import->name ? library->inode : 0, &word))
            plan_word(plan, address, word, 0);
    }
}

GArray *routes_plan(const struct routes *routes, const struct linkage *linkage,
                    const struct payload *payload, uint64_t sampler, enum destination destination,
                    GError **error)
{
    g_autoptr(GArray) edits = g_array_new(FALSE, FALSE, sizeof(struct edit));
    struct plan plan = {routes, linkage, .destination = destination, .edits = edits};
    for (int hook = 0; hook < HOOK_COUNT; hook++) {
        plan.leads[TO_ALLOCATOR][hook] = routes->allocator.functions[hook];
        plan.leads[TO_SAMPLER][hook] = sampler + payload->hooks[hook];
    }
    if (!plan_exports(&plan) && destination == TO_SAMPLER) {
        fail(error, "another tool, or another version of nmt-bpf, has redirected its malloc");
        return NULL;
    }
    for (guint i = 0; i < linkage->libraries->len; i++) {
        const struct library *library = &g_array_index(linkage->libraries, struct library, i);
        if (library->module)
            plan_imports(&plan, library);
    }
    return g_steal_pointer(&edits);
}
