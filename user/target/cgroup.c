#include "target/cgroup.h"

#include <string.h>

/* Version 1 shows "no limit" as a number close to 2^63, and version 2 as "max". */
#define NO_LIMIT (UINT64_C(1) << 62)

struct version {
    const char *file_system;
    const char *controller; /* NULL where all share one tree */
    const char *limit, *usage;
    const char *active_files, *inactive_files;
};

/* Version 1 comes first: where both are mounted, it is the one with the memory controller. */
static const struct version versions[] = {
    {"cgroup", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file",
     "total_inactive_file"},
    {"cgroup2", NULL, "memory.max", "memory.current", "active_file", "inactive_file"},
};

struct cgroup {
    const struct version *version;
    char *directory;
    size_t mount_length; /* of the part of the directory that is the mount point */
};

struct cgroup *cgroup_new(void)
{
    return g_new0(struct cgroup, 1);
}

void cgroup_free(struct cgroup *cgroup)
{
    g_free(cgroup->directory);
    g_free(cgroup);
}

static bool lists(const char *list, const char *word)
{
    g_auto(GStrv) words = g_strsplit(list, ",", -1);
    return g_strv_contains((const char *const *)words, word);
}

/* Lines read ID:CONTROLLERS:PATH. */
static char *path_in_tree(const struct version *version, const char *membership)
{
    g_auto(GStrv) lines = g_strsplit(membership, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 &&
            (version->controller ? lists(fields[1], version->controller) : !*fields[1]))
            return g_strdup(fields[2]);
    }
    return NULL;
}

/* Lines read ID PARENT DEVICE ROOT MOUNT_POINT ... - FILE_SYSTEM SOURCE OPTIONS. */
static bool locate_in_mount(struct cgroup *cgroup, const struct version *version, const char *path,
                            const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", -1);
    guint count = g_strv_length(fields);
    if (count < 10 || strcmp(fields[count - 3], version->file_system) != 0 ||
        (version->controller && !lists(fields[count - 1], version->controller)))
        return false;

    g_autofree char *root = g_strcompress(strcmp(fields[3], "/") == 0 ? "" : fields[3]);
    g_autofree char *mount_point = g_strcompress(fields[4]);
    const char *below = g_str_has_prefix(path, root) ? path + strlen(root) : NULL;
    /* A group outside our cgroup namespace has a path that starts with "/..". */
    if (!below || (*below && *below != '/') || g_str_has_prefix(below, "/.."))
        return false;
    cgroup->version = version;
    cgroup->directory = g_strconcat(mount_point, strcmp(below, "/") == 0 ? "" : below, NULL);
    cgroup->mount_length = strlen(mount_point);
    return true;
}

void cgroup_locate(struct cgroup *cgroup, const char *membership, const char *mounts)
{
    g_auto(GStrv) lines = g_strsplit(mounts, "\n", -1);
    g_clear_pointer(&cgroup->directory, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        g_autofree char *path = path_in_tree(&versions[i], membership);
        for (char **line = lines; path && *line; line++)
            if (strstr(*line, " - cgroup") && locate_in_mount(cgroup, &versions[i], path, *line))
                return;
    }
}

void cgroup_follow(struct cgroup *cgroup, struct target *target)
{
    g_autofree char *membership = target_read_proc(target, "cgroup");
    g_autofree char *mounts = NULL;
    /* Version 1 shows a process that is on its way out in the root group. */
    if (membership && target_status_number(target, "VmSize") &&
        g_file_get_contents("/proc/self/mountinfo", &mounts, NULL, NULL))
        cgroup_locate(cgroup, membership, mounts);
}

/* The number after the key at the start of a line, or with no key the file's one number; else 0. */
static uint64_t read_number(const char *directory, const char *name, const char *key)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return 0;
    if (!key)
        return g_ascii_strtoull(text, NULL, 10);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (g_str_has_prefix(line, key) && line[strlen(key)] == ' ')
            return g_ascii_strtoull(line + strlen(key), NULL, 10);
    return 0;
}

static void consider_limit(const struct version *version, const char *directory,
                           struct cgroup_memory *memory)
{
    uint64_t limit = read_number(directory, version->limit, NULL);
    if (!limit || limit >= NO_LIMIT)
        return;
    uint64_t usage = read_number(directory, version->usage, NULL);
    uint64_t files = read_number(directory, "memory.stat", version->active_files) +
                     read_number(directory, "memory.stat", version->inactive_files);
    uint64_t charged = MIN(usage - MIN(files, usage), limit);
    if (!memory->limit || limit - charged < memory->limit - memory->charged) {
        memory->limit = limit;
        memory->charged = charged;
    }
}

struct cgroup_memory cgroup_read(const struct cgroup *cgroup)
{
    struct cgroup_memory memory = {0};
    if (!cgroup->directory)
        return memory;
    g_autofree char *directory = g_strdup(cgroup->directory);
    for (char *end = directory + strlen(directory); end && end >= directory + cgroup->mount_length;
         end = strrchr(directory, '/')) {
        *end = '\0';
        consider_limit(cgroup->version, directory, &memory);
    }
    return memory;
}
