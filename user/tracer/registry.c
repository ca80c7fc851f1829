#include "tracer/registry.h"

#include "base/text.h"
#include "runtime/runtime.h"

#include <string.h>
#include <sys/stat.h>

struct registry {
    struct allocator_search search;
    const char *allocator_path;
    struct module_cache *modules;
    GPtrArray *names;
    GMutex lock;
    GHashTable *unmatched; /* from a symbol that an option asks for, to a warning */
};

/* Stands for the file of -O. */
#define NAMED_FILE ""

static GHashTable *list_wishes(const struct config *config)
{
    GHashTable *wishes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (config->allocator_path)
        g_hash_table_insert(wishes, g_strdup(NAMED_FILE),
                            g_strdup_printf("-O: no loaded file is %s", config->allocator_path));
    if (config->symbols_prefix)
        g_hash_table_insert(wishes, g_strconcat(config->symbols_prefix, "malloc", NULL),
                            g_strdup_printf("--symbols-prefix: no loaded file has %smalloc",
                                            config->symbols_prefix));
    for (guint i = 0; i < config->pools->len; i++) {
        const char *name = g_array_index(config->pools, struct pool_spec, i).allocate;
        g_hash_table_insert(wishes, g_strdup(name),
                            g_strdup_printf("--pool: no loaded file has the symbol %s", name));
    }
    return wishes;
}

struct registry *registry_new(const struct config *config, bool returns_pass_seccomp)
{
    struct allocator_search search = {
        .prefix = config->symbols_prefix,
        .pools = (const void *)config->pools->data,
        .pool_count = config->pools->len,
        /* For every target, since one that has no filter now may install one at any time. */
        .no_return_probes = !returns_pass_seccomp,
    };
    struct registry *registry = g_new(struct registry, 1);
    *registry =
        (struct registry){search, config->allocator_path, module_cache_new(),
                          g_ptr_array_new_with_free_func(g_free), .unmatched = list_wishes(config)};
    return registry;
}

void registry_free(struct registry *registry)
{
    module_cache_free(registry->modules);
    g_ptr_array_unref(registry->names);
    g_hash_table_unref(registry->unmatched);
    g_free(registry);
}

struct module_cache *registry_modules(struct registry *registry)
{
    return registry->modules;
}

struct module *registry_open(struct registry *registry, struct target *target,
                             const struct mapping *mapping, GError **error)
{
    return module_open(registry->modules, target, mapping, error);
}

/* By its path in the target or here, by its file's name, or as bcc takes it: "c" is libc. */
static bool is_named(const struct module *module, const char *path)
{
    g_autofree char *base = g_path_get_basename(module_path(module));
    g_autofree char *library = g_strconcat("lib", path, ".so", NULL);
    struct stat named, opened;
    return !strcmp(path, module_path(module)) || !strcmp(path, base) ||
           !strcmp(path, module_name(module)) || g_str_has_prefix(module_name(module), library) ||
           (!stat(path, &named) && !fstat(module_fd(module), &opened) &&
            named.st_dev == opened.st_dev && named.st_ino == opened.st_ino);
}

uint8_t registry_allocator_id(struct registry *registry, const char *name)
{
    guint id;
    if (g_ptr_array_find_with_equal_func(registry->names, name, g_str_equal, &id))
        return (uint8_t)id;
    if (registry->names->len <= UINT8_MAX)
        g_ptr_array_add(registry->names, g_strdup(name));
    return (uint8_t)(registry->names->len - 1);
}

static void entry_free(void *data)
{
    struct registry_entry *entry = data;
    g_ptr_array_unref(entry->allocators);
    g_array_unref(entry->points);
    g_free(entry);
}

static gboolean is_defined_in(void *name, void *warning G_GNUC_UNUSED, void *module)
{
    struct symbol symbol;
    module_find_symbols(module, (const char *const[]){name}, 1, &symbol);
    return *(char *)name && symbol.address;
}

static void note_matches(struct registry *registry, struct module *module, bool named_by_user)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    if (named_by_user)
        g_hash_table_remove(registry->unmatched, NAMED_FILE);
    g_hash_table_foreach_remove(registry->unmatched, is_defined_in, module);
}

void registry_warn_of_unmatched(struct registry *registry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(GList) warnings = g_hash_table_get_values(registry->unmatched);
    for (const GList *warning = warnings; warning; warning = warning->next)
        text_message("nmt-bpf: %s; check the spelling", (const char *)warning->data);
    g_hash_table_remove_all(registry->unmatched);
}

const struct registry_entry *registry_describe(struct registry *registry, struct module *module)
{
    GQuark key = g_quark_from_static_string("registry entry");
    struct registry_entry *entry = module_get_data(module, key);
    if (entry)
        return entry;

    struct allocator_search search = registry->search;
    search.named_by_user = registry->allocator_path && is_named(module, registry->allocator_path);
    entry = g_new(struct registry_entry, 1);
    note_matches(registry, module, search.named_by_user);
    entry->allocators = allocators_find(module, &search);
    entry->points = g_array_new(FALSE, FALSE, sizeof(struct probe_point));
    for (guint i = 0; i < entry->allocators->len; i++) {
        const struct allocator *allocator = entry->allocators->pdata[i];
        for (guint j = 0; j < allocator->points->len; j++) {
            struct probe_point point = g_array_index(allocator->points, struct probe_point, j);
            point.call.allocator = registry_allocator_id(registry, allocator->name);
            g_array_append_val(entry->points, point);
        }
    }
    runtimes_find_points(module, entry->points);
    module_set_data(module, key, entry, entry_free);
    return entry;
}
