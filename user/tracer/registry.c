#include "tracer/registry.h"

#include "runtime/runtime.h"

#include <string.h>
#include <sys/stat.h>

struct registry {
    struct allocator_search search;
    const char *allocator_path;
    struct module_cache *modules;
    GPtrArray *names;
};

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
    *registry = (struct registry){search, config->allocator_path, module_cache_new(),
                                  g_ptr_array_new_with_free_func(g_free)};
    return registry;
}

void registry_free(struct registry *registry)
{
    module_cache_free(registry->modules);
    g_ptr_array_unref(registry->names);
    g_free(registry);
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

const struct registry_entry *registry_describe(struct registry *registry, struct module *module)
{
    GQuark key = g_quark_from_static_string("registry entry");
    struct registry_entry *entry = module_get_data(module, key);
    if (entry)
        return entry;

    struct allocator_search search = registry->search;
    search.named_by_user = registry->allocator_path && is_named(module, registry->allocator_path);
    entry = g_new(struct registry_entry, 1);
    entry->named_by_user = search.named_by_user;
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
