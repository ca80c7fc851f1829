#include "snapshot/link_name.h"

#include "target/files.h"
#include "target/module.h"

#include <string.h>
#include <sys/stat.h>

struct link_name {
    char *path, *name;
    GHashTable *renamed; /* from a frame to its copy; it holds a reference to both */
};

static bool identify(struct target *target, const char *path, struct stat *status)
{
    autoclose int fd = target_open_file(target, path);
    return fd >= 0 && fstat(fd, status) == 0;
}

static bool is_link_to(struct target *target, const char *name, const struct module *module)
{
    g_autofree char *path = target_inner_path(target, module_path(module));
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *link = g_build_filename(folder, name, NULL);
    struct stat a, b;
    return identify(target, link, &a) && identify(target, path, &b) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

struct link_name *link_name_find(struct target *target, const GArray *modules)
{
    g_autofree char *name = target_read_proc(target, "comm");
    for (guint i = 0; name && modules && i < modules->len; i++) {
        const struct module *module = g_array_index(modules, struct loaded_module, i).module;
        /* python3.11 says more than python3 does. */
        if (strstr(module_name(module), ".so") || strchr(g_strchomp(name), '/') ||
            g_str_has_prefix(module_name(module), name) || !is_link_to(target, name, module))
            continue;
        struct link_name *link = g_new(struct link_name, 1);
        *link = (struct link_name){g_strdup(module_path(module)), g_steal_pointer(&name),
                                   g_hash_table_new_full(NULL, NULL, (GDestroyNotify)frame_unref,
                                                         (GDestroyNotify)frame_unref)};
        return link;
    }
    return NULL;
}

void link_name_free(struct link_name *link)
{
    g_hash_table_unref(link->renamed);
    g_free(link->path);
    g_free(link->name);
    g_free(link);
}

static struct frame *rename_frame(struct link_name *link, struct frame *frame)
{
    if (g_strcmp0(frame->module_path, link->path) != 0)
        return frame;
    struct frame *copy = g_hash_table_lookup(link->renamed, frame);
    if (!copy) {
        struct frame fields = *frame;
        fields.module = link->name;
        g_hash_table_insert(link->renamed, frame_ref(frame), copy = frame_new(&fields));
    }
    return copy;
}

struct backtrace *link_name_apply(struct link_name *link, struct backtrace *backtrace)
{
    if (!link)
        return backtrace;
    g_autofree struct frame **frames = g_new(struct frame *, backtrace->depth);
    for (uint32_t i = 0; i < backtrace->depth; i++)
        frames[i] = rename_frame(link, backtrace->frames[i]);
    struct backtrace *renamed = backtrace_new(frames, backtrace->depth, backtrace->complete);
    backtrace_unref(backtrace);
    return renamed;
}
