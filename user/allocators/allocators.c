/* Decides which allocators a module holds, and which of its functions belong to each. */
#include "allocators/allocators.h"

#include "allocators/inventory.h"
#include "allocators/plan.h"
#include "base/text.h"

struct finder {
    struct module *module;
    const struct allocator_search *search;
    const struct inventory *inventory;
    GPtrArray *allocators;
    GPtrArray *entries; /* struct plan_entry */
};

static void allocator_free(void *data)
{
    struct allocator *allocator = data;
    g_free(allocator->name);
    g_array_unref(allocator->points);
    g_array_unref(allocator->entries);
    g_ptr_array_unref(allocator->notes);
    g_free(allocator);
}

static void entry_free(void *data)
{
    struct plan_entry *entry = data;
    g_free(entry->name);
    g_free(entry);
}

static struct allocator *add_allocator(struct finder *finder, const char *name)
{
    struct allocator *allocator = g_new(struct allocator, 1);
    *allocator = (struct allocator){
        .name = g_strdup(name),
        .module = finder->module,
        .points = g_array_new(false, false, sizeof(struct probe_point)),
        .entries = g_array_new(false, false, sizeof(struct code_range)),
        .notes = g_ptr_array_new_with_free_func(g_free),
    };
    g_ptr_array_add(finder->allocators, allocator);
    return allocator;
}

static const struct definition *find_function(const struct finder *finder, const char *prefix,
                                              const char *name)
{
    const struct definition *found = inventory_find(finder->inventory, prefix, name);
    return found && (found->function || found->indirect) ? found : NULL;
}

/* Why the function must be left alone, or NULL. */
static const char *objection_to(const struct finder *finder, const struct definition *definition)
{
    const struct code_range *go = &finder->inventory->go_code;
    if (definition->indirect)
        return "its code is chosen at run time";
    if (definition->ambiguous)
        return "several functions have that name";
    if (definition->range.start >= go->start && definition->range.start < go->end)
        return "it is Go code";
    return NULL;
}

/* The model gives everything but the function and its name. */
static void add_entry(struct finder *finder, const struct plan_entry *model, const char *prefix,
                      const struct entry_point *meaning)
{
    const struct definition *definition = find_function(finder, prefix, meaning->name);
    if (!definition)
        return;
    g_autofree char *name = g_strconcat(prefix, meaning->name, NULL);
    const char *objection = objection_to(finder, definition);
    if (objection) {
        g_autofree char *note = g_strdup_printf("%s in %s is not traced: %s.", name,
                                                module_name(finder->module), objection);
        g_ptr_array_add(model->allocator->notes, text_printable(note));
        return;
    }
    struct plan_entry *entry = g_memdup2(model, sizeof *model);
    entry->function = (struct function){*meaning, definition->range};
    entry->name = g_steal_pointer(&name);
    if (meaning->throws || finder->search->no_return_probes)
        entry->policy = RESULT_BY_EXITS;
    g_ptr_array_add(finder->entries, entry);
}

static void add_entries(struct finder *finder, const struct plan_entry *model, const char *prefix,
                        const struct entry_point *table)
{
    for (; table && table->name; table++)
        add_entry(finder, model, prefix, table);
}

static void add_plain_entries(struct finder *finder, struct plan_entry model)
{
    add_entries(finder, &model, "", standard_entries);
    model.may_be_wrapper = !model.allocator->fills_module;
    add_entries(finder, &model, "", operator_entries);
}

static bool defines_any(const struct finder *finder, const char *prefix,
                        const struct entry_point *table, enum call_kind kind)
{
    for (; table && table->name; table++)
        if (table->kind == kind && find_function(finder, prefix, table->name))
            return true;
    return false;
}

/* The linker drops what a program does not use, so any pair will do. */
static bool has_prefixed_pair(const struct finder *finder, const struct known_allocator *known,
                              const char *prefix)
{
    return defines_any(finder, prefix, standard_entries, CALL_FREE) &&
           (defines_any(finder, prefix, standard_entries, CALL_ALLOCATE) ||
            defines_any(finder, "", known->entries, CALL_ALLOCATE));
}

static const struct known_allocator *owner_of_plain_names(const struct finder *finder)
{
    const struct definition *plain = find_function(finder, "", "malloc");
    if (!plain)
        return NULL;
    for (const struct known_allocator *known = known_allocators; known->name; known++)
        for (const char *const *prefix = known->prefixes; *prefix; prefix++) {
            const struct definition *alias = find_function(finder, *prefix, "malloc");
            if (alias && alias->range.start == plain->range.start)
                return known;
        }
    for (const struct known_allocator *known = known_allocators; known->name; known++)
        for (const char *const *marker = known->markers; *marker; marker++)
            if (inventory_find(finder->inventory, "", *marker))
                return known;
    return NULL;
}

static void add_known(struct finder *finder, const struct known_allocator *known, bool owns_plain)
{
    bool present = owns_plain;
    for (const char *const *prefix = known->prefixes; *prefix; prefix++)
        present |= has_prefixed_pair(finder, known, *prefix);
    if (!present)
        return;

    struct plan_entry model = {.allocator = add_allocator(finder, known->name)};
    model.allocator->fills_module =
        known->library && g_str_has_prefix(module_name(finder->module), known->library);
    for (const char *const *prefix = known->prefixes; *prefix; prefix++)
        add_entries(finder, &model, *prefix, standard_entries);
    add_entries(finder, &model, "", known->entries);
    if (owns_plain)
        add_plain_entries(finder, model);
    else if (!find_function(finder, "", "malloc")) {
        /* A program may hand new and delete to an allocator, and leave malloc to libc. */
        model.may_be_wrapper = true;
        add_entries(finder, &model, "", operator_entries);
    }
}

static void add_unknown(struct finder *finder)
{
    const struct definition *allocate = find_function(finder, "", "malloc");
    const struct definition *release = find_function(finder, "", "free");
    bool is_go = module_is_go(finder->module);
    bool replaces_malloc = allocate && release && allocate->global && release->global && !is_go;
    bool asked_for = finder->search->named_by_user &&
                     (defines_any(finder, "", standard_entries, CALL_ALLOCATE) ||
                      defines_any(finder, "", operator_entries, CALL_ALLOCATE));
    if (finder->inventory->is_loader || !(replaces_malloc || asked_for))
        return;
    add_plain_entries(finder, (struct plan_entry){
                                  .allocator = add_allocator(finder, module_name(finder->module)),
                                  .policy = is_go ? RESULT_BY_EXITS : RESULT_BY_RETURN_PROBE,
                              });
}

/* Unlike malloc, a function that the user names has made no promise not to throw. */
static bool may_unwind(const struct finder *finder)
{
    return finder->inventory->may_throw || module_is_go(finder->module);
}

static void add_prefixed(struct finder *finder, const char *prefix)
{
    if (!defines_any(finder, prefix, standard_entries, CALL_ALLOCATE))
        return;
    g_autofree char *name = g_strconcat(prefix, "malloc", NULL);
    struct plan_entry model = {
        .allocator = add_allocator(finder, name),
        .policy = may_unwind(finder) ? RESULT_BY_EXITS : RESULT_BY_RETURN_PROBE,
    };
    add_entries(finder, &model, prefix, standard_entries);
}

static void add_pool(struct finder *finder, const struct pool_spec *pool, uint8_t heap)
{
    const struct entry_point pair[] = {
        {pool->allocate, CALL_ALLOCATE, .size = pool->size_argument},
        {pool->release, CALL_FREE, .pointer = pool->pointer_argument},
        {0},
    };
    if (!find_function(finder, "", pool->allocate) && !find_function(finder, "", pool->release))
        return;
    struct plan_entry model = {
        .allocator = add_allocator(finder, pool->allocate),
        .heap = heap,
        .policy = may_unwind(finder) ? RESULT_BY_EXITS : RESULT_BY_EXITS_OR_RETURN_PROBE,
    };
    model.allocator->is_pool = true;
    add_entries(finder, &model, "", pair);
}

/* Such as one whose functions all turned out to be other names for another's. */
static void drop_empty(GPtrArray *allocators)
{
    for (unsigned i = allocators->len; i-- > 0;) {
        const struct allocator *allocator = allocators->pdata[i];
        if (allocator->points->len == 0 && allocator->notes->len == 0)
            g_ptr_array_remove_index(allocators, i);
    }
}

GPtrArray *allocators_find(struct module *module, const struct allocator_search *search)
{
    g_autoptr(Inventory) inventory = inventory_take(module, search);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
    struct finder finder = {module, search, inventory,
                            g_ptr_array_new_with_free_func(allocator_free), entries};

    const struct known_allocator *owner = owner_of_plain_names(&finder);
    for (const struct known_allocator *known = known_allocators; known->name; known++)
        add_known(&finder, known, known == owner);
    if (!owner)
        add_unknown(&finder);
    if (search->prefix)
        add_prefixed(&finder, search->prefix);
    for (size_t i = 0; i < search->pool_count; i++)
        add_pool(&finder, &search->pools[i], i + 1);

    if (entries->len > 0)
        plan_probes(module, entries);
    drop_empty(finder.allocators);
    return finder.allocators;
}
