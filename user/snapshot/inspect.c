#include "snapshot/inspect.h"

#include "base/error.h"
#include "runtime/runtime.h"
#include "snapshot/observer.h"

#include <string.h>
#include <sys/mman.h>

static void loaded_module_clear(void *data)
{
    module_unref(((struct loaded_module *)data)->module);
}

/* A file that cannot be opened is still on the map, with less said about it. */
static GArray *open_modules(struct target *target, const GArray *mappings)
{
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(struct loaded_module));
    g_array_set_clear_func(modules, loaded_module_clear);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    struct module_cache *cache = module_cache_new();
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (!mapping->inode || !(mapping->protection & PROT_EXEC) ||
            !g_hash_table_add(seen, mapping->path))
            continue;
        struct loaded_module loaded = {module_open(cache, target, mapping, NULL), 0};
        if (loaded.module && module_bias(loaded.module, mapping, &loaded.bias))
            g_array_append_val(modules, loaded);
        else if (loaded.module)
            module_unref(loaded.module);
    }
    module_cache_free(cache);
    return modules;
}

static struct process_snapshot *observe(struct target *target, const GArray *modules,
                                        const struct category_rules *rules)
{
    g_autoptr(GPtrArray) runtimes = g_ptr_array_new_with_free_func((GDestroyNotify)runtime_free);
    for (guint i = 0; i < modules->len; i++) {
        struct runtime *runtime =
            runtime_open(target, &g_array_index(modules, struct loaded_module, i));
        if (runtime)
            g_ptr_array_add(runtimes, runtime);
    }
    struct observer *observer =
        observer_new(target, NULL, &(struct observer_options){.rules = rules});
    struct process_snapshot *process = observer_take(
        observer,
        &(struct observation){.level = LEVEL_SUMMARY, .modules = modules, .runtimes = runtimes});
    observer_free(observer);

    g_autofree char *name = target_read_proc(target, "comm");
    process->name = process_snapshot_string(process, name ? g_strchomp(name) : "");
    return process;
}

struct snapshot *inspect_process(pid_t pid, const struct category_rules *rules, GError **error)
{
    g_autoptr(Target) target = target_open(pid, error);
    g_autoptr(GArray) mappings = target ? maps_read(target, error) : NULL;
    if (!mappings)
        return NULL;
    g_autoptr(GArray) modules = open_modules(target, mappings);
    struct process_snapshot *process = observe(target, modules, rules);
    g_autoptr(Snapshot) snapshot = snapshot_new();
    snapshot->unix_time_ms = g_get_real_time() / 1000;
    g_ptr_array_add(snapshot->processes, process);
    if (process->map->len)
        return g_steal_pointer(&snapshot);
    fail(error, "cannot map pid %d: it exited while it was being read", pid);
    return NULL;
}
