#include "target/cgroup_tree.h"

#include "base/error.h"
#include "target/container.h"

#include <dirent.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#define USUAL_MOUNT_POINT "/sys/fs/cgroup/"
/* A container with a delegated tree can make as many as it likes. */
#define MAX_GROUPS 65536

/* The directory and all below it, those nearest first. */
static GPtrArray *list_groups(const char *directory)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(groups, g_strdup(directory));
    for (guint i = 0; i < groups->len; i++) {
        DIR *entries = opendir(groups->pdata[i]);
        if (!entries)
            continue;
        for (const struct dirent *entry; groups->len < MAX_GROUPS && (entry = readdir(entries));) {
            const char *name = entry->d_name;
            if (entry->d_type == DT_DIR && !g_str_equal(name, ".") && !g_str_equal(name, ".."))
                g_ptr_array_add(groups, g_build_filename(groups->pdata[i], name, NULL));
        }
        closedir(entries);
    }
    return groups;
}

unsigned cgroup_tree_list(const char *directory, GArray *pids)
{
    g_autoptr(GPtrArray) groups = list_groups(directory);
    unsigned read = 0;
    for (guint i = 0; i < groups->len; i++) {
        g_autofree char *path = g_build_filename(groups->pdata[i], "cgroup.procs", NULL);
        g_autofree char *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, NULL))
            continue;
        read++;
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
            /* A process outside our pid namespace is listed as 0. */
            pid_t pid = (pid_t)strtol(line, NULL, 10);
            if (pid > 0)
                g_array_append_val(pids, pid);
        }
    }
    return read;
}

static char *group_at(const char *tree, const char *path)
{
    g_autofree char *joined = g_build_filename(tree, path, NULL);
    g_autofree char *directory = realpath(joined, NULL);
    struct statfs system;
    bool is_group = directory && g_file_test(directory, G_FILE_TEST_IS_DIR) &&
                    !statfs(directory, &system) &&
                    (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
    return is_group ? g_steal_pointer(&directory) : NULL;
}

static bool check_trees(char *const *trees, GError **error)
{
    return *trees || fail(error, "no cgroup file system is mounted here; in a container, mount the "
                                 "host's /sys/fs/cgroup, or use --sidecar");
}

char *cgroup_tree_find(char *const *trees, const char *path, GError **error)
{
    char *directory = group_at("", path);
    /* On a hybrid host, the usual mount point holds the trees and is not one itself. */
    const char *inner =
        g_str_has_prefix(path, USUAL_MOUNT_POINT) ? path + strlen(USUAL_MOUNT_POINT) : path;
    for (char *const *tree = trees; !directory && *tree; tree++)
        directory = group_at(*tree, inner);
    if (!directory && check_trees(trees, error))
        fail(error,
             "there is no cgroup %s; `systemd-cgls` lists them, and /proc/PID/cgroup names a "
             "process's",
             path);
    return directory;
}

/* Fails only if the id fits several. */
static bool search_tree(const char *tree, const char *id, char **directory, GError **error)
{
    g_autoptr(GPtrArray) groups = list_groups(tree);
    const char *found = NULL, *found_id = NULL;
    for (guint i = 1; i < groups->len; i++) {
        const char *group = groups->pdata[i];
        const char *candidate = container_id_in_name(strrchr(group, '/') + 1);
        if (!candidate || !g_str_has_prefix(candidate, id))
            continue;
        if (found && strncmp(candidate, found_id, CONTAINER_ID_LENGTH) != 0)
            return fail(error, "%s starts the ids of several containers, %.*s and %.*s; give more",
                        id, CONTAINER_ID_LENGTH, found_id, CONTAINER_ID_LENGTH, candidate);
        if (!found) {
            found = group;
            found_id = candidate;
        }
    }
    *directory = g_strdup(found);
    return true;
}

char *cgroup_tree_find_container(char *const *trees, const char *id, GError **error)
{
    char *directory = NULL;
    for (char *const *tree = trees; !directory && *tree; tree++) {
        if (!search_tree(*tree, id, &directory, error))
            return NULL;
    }
    if (!directory && check_trees(trees, error))
        fail(error,
             "no running container has an id that starts with %s; `docker ps`, `podman ps` and "
             "`crictl ps` list them, and --cgroup takes any other group",
             id);
    return directory;
}
