#include "target/cgroup.h"

#include "base/units.h"
#include "target/container.h"
#include "target/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* Version 1 shows "no limit" as a number close to 2^63, and version 2 as "max". */
#define NO_LIMIT (UINT64_C(1) << 62)

struct version {
    const char *file_system;
    long magic;
    const char *controller; /* NULL where all share one tree */
    struct {
        const char *limit, *usage, *events;
        const char *kernel; /* NULL if it is in memory.stat */
    } files;
    /* In memory.stat. Both versions count shared memory among the files. */
    const char *anonymous, *all_files, *shared, *active_files, *inactive_files;
};

/* Version 1 comes first: where both are mounted, it is the one with the memory controller. */
static const struct version versions[] = {
    {"cgroup",
     CGROUP_SUPER_MAGIC,
     "memory",
     {"memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control",
      "memory.kmem.usage_in_bytes"},
     "total_rss",
     "total_cache",
     "total_shmem",
     "total_active_file",
     "total_inactive_file"},
    {"cgroup2",
     CGROUP2_SUPER_MAGIC,
     NULL,
     {"memory.max", "memory.current", "memory.events", NULL},
     "anon",
     "file",
     "shmem",
     "active_file",
     "inactive_file"},
};

struct cgroup {
    const struct version *version;
    char *directory;
    size_t mount_length;   /* of the part of the directory that is the mount point */
    struct target *viewer; /* the process in whose root the directory is, or NULL for ours */
    char *path, *container;
};

struct cgroup *cgroup_new(void)
{
    return g_new0(struct cgroup, 1);
}

static void forget(struct cgroup *cgroup)
{
    g_free(cgroup->directory);
    g_free(cgroup->path);
    g_free(cgroup->container);
    g_clear_pointer(&cgroup->viewer, target_unref);
    *cgroup = (struct cgroup){0};
}

void cgroup_free(struct cgroup *cgroup)
{
    forget(cgroup);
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

char *cgroup_path_of(const char *membership)
{
    char *path = NULL;
    for (size_t i = 0; !path && i < G_N_ELEMENTS(versions); i++)
        path = path_in_tree(&versions[i], membership);
    return path;
}

char *cgroup_container_of(const char *membership)
{
    char *id = NULL;
    for (size_t i = 0; !id && i < G_N_ELEMENTS(versions); i++) {
        g_autofree char *path = path_in_tree(&versions[i], membership);
        id = path ? container_id_in_path(path) : NULL;
    }
    return id;
}

/* Lines read ID PARENT DEVICE ROOT MOUNT_POINT ... - FILE_SYSTEM SOURCE OPTIONS. Returns the mount
 * point if the line is of this version's tree, and the group that is mounted there. */
static char *parse_mount(const struct version *version, const char *line, char **root)
{
    if (!strstr(line, " - cgroup"))
        return NULL;
    g_auto(GStrv) fields = g_strsplit(line, " ", -1);
    guint count = g_strv_length(fields);
    if (count < 10 || strcmp(fields[count - 3], version->file_system) != 0 ||
        (version->controller && !lists(fields[count - 1], version->controller)))
        return NULL;
    *root = g_strcompress(strcmp(fields[3], "/") == 0 ? "" : fields[3]);
    return g_strcompress(fields[4]);
}

static char *read_own_mounts(void)
{
    char *mounts = file_read_all(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    return mounts ? mounts : g_strdup("");
}

char **cgroup_trees(void)
{
    g_autofree char *mounts = read_own_mounts();
    g_auto(GStrv) lines = g_strsplit(mounts, "\n", -1);
    g_autoptr(GStrvBuilder) trees = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        for (char **line = lines; *line; line++) {
            g_autofree char *root = NULL;
            g_autofree char *mount_point = parse_mount(&versions[i], *line, &root);
            if (mount_point)
                g_strv_builder_add(trees, mount_point);
        }
    }
    return g_strv_builder_end(trees);
}

static bool locate_in_mount(struct cgroup *cgroup, const struct version *version, const char *path,
                            const char *line)
{
    g_autofree char *root = NULL;
    g_autofree char *mount_point = parse_mount(version, line, &root);
    const char *below = mount_point && g_str_has_prefix(path, root) ? path + strlen(root) : NULL;
    /* A group outside our cgroup namespace has a path that starts with "/..". */
    if (!below || (*below && *below != '/') || g_str_has_prefix(below, "/.."))
        return false;
    cgroup->version = version;
    cgroup->directory = g_strconcat(mount_point, strcmp(below, "/") == 0 ? "" : below, NULL);
    cgroup->mount_length = strlen(mount_point);
    return true;
}

bool cgroup_locate(struct cgroup *cgroup, const char *membership, const char *mounts)
{
    forget(cgroup);
    cgroup->path = cgroup_path_of(membership);
    cgroup->container = cgroup_container_of(membership);
    g_auto(GStrv) lines = g_strsplit(mounts, "\n", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        g_autofree char *path = path_in_tree(&versions[i], membership);
        for (char **line = lines; path && *line; line++)
            if (locate_in_mount(cgroup, &versions[i], path, *line))
                return true;
        if (path)
            break;
    }
    return false;
}

void cgroup_follow(struct cgroup *cgroup, struct target *target)
{
    g_autofree char *membership = target_read_proc(target, "cgroup");
    /* Version 1 shows a process that is on its way out in the root group. */
    if (!membership || !target_status_number(target, "VmSize"))
        return;
    g_autofree char *path = cgroup_path_of(membership);
    if (cgroup->directory && !g_strcmp0(path, cgroup->path))
        return;
    g_autofree char *ours = read_own_mounts();
    if (cgroup_locate(cgroup, membership, ours))
        return;
    /* A sidecar has only its own group mounted, and so has each container beside it. */
    g_autofree char *theirs = target_read_proc(target, "mountinfo");
    if (theirs && cgroup_locate(cgroup, membership, theirs))
        cgroup->viewer = target_ref(target);
}

/* Where the directory's file system begins. */
static size_t mount_length_of(const char *directory)
{
    g_autofree char *above = g_strdup(directory);
    struct stat own, other;
    size_t length = strlen(directory);
    for (char *end; !stat(directory, &own) && (end = strrchr(above, '/'));) {
        *end = '\0';
        if (stat(above, &other) || other.st_dev != own.st_dev)
            break;
        length = end - above;
    }
    return length;
}

void cgroup_locate_at(struct cgroup *cgroup, const char *directory)
{
    forget(cgroup);
    struct statfs system;
    for (size_t i = 0; !statfs(directory, &system) && i < G_N_ELEMENTS(versions); i++) {
        if (system.f_type != versions[i].magic)
            continue;
        size_t length = mount_length_of(directory);
        *cgroup = (struct cgroup){
            .version = &versions[i],
            .directory = g_strdup(directory),
            .mount_length = length,
            .path = g_strdup(directory[length] ? directory + length : "/"),
            .container = container_id_in_path(directory),
        };
    }
}

const char *cgroup_path(const struct cgroup *cgroup)
{
    return cgroup->path;
}

const char *cgroup_container(const struct cgroup *cgroup)
{
    return cgroup->container;
}

static char *read_file(const struct cgroup *cgroup, const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    if (!cgroup->viewer)
        return file_read_all(open(path, O_RDONLY | O_CLOEXEC));
    /* The process may have mounted anything there. */
    int fd = target_open_file(cgroup->viewer, path);
    struct statfs system;
    if (fd >= 0 && (fstatfs(fd, &system) || system.f_type != cgroup->version->magic))
        file_close(&fd);
    return file_read_all(fd);
}

static uint64_t read_number(const struct cgroup *cgroup, const char *directory, const char *name)
{
    g_autofree char *text = read_file(cgroup, directory, name);
    uint64_t number = text ? g_ascii_strtoull(text, NULL, 10) : 0;
    return number < NO_LIMIT ? number : 0;
}

/* The number after the key at the start of a line; else 0. */
static uint64_t number_after(const char *text, const char *key)
{
    for (const char *at = text; at && (at = strstr(at, key)); at++)
        if ((at == text || at[-1] == '\n') && at[strlen(key)] == ' ')
            return g_ascii_strtoull(at + strlen(key), NULL, 10);
    return 0;
}

static void consider_limit(const struct cgroup *cgroup, const char *directory,
                           struct cgroup_memory *memory)
{
    const struct version *version = cgroup->version;
    uint64_t limit = read_number(cgroup, directory, version->files.limit);
    if (!limit)
        return;
    uint64_t usage = read_number(cgroup, directory, version->files.usage);
    g_autofree char *stat = read_file(cgroup, directory, "memory.stat");
    uint64_t files =
        number_after(stat, version->active_files) + number_after(stat, version->inactive_files);
    uint64_t charged = MIN(minus_or_zero(usage, files), limit);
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
        consider_limit(cgroup, directory, &memory);
    }
    return memory;
}

bool cgroup_read_account(const struct cgroup *cgroup, struct cgroup_account *account)
{
    const struct version *version = cgroup->version;
    const char *directory = cgroup->directory;
    g_autofree char *usage = directory ? read_file(cgroup, directory, version->files.usage) : NULL;
    if (!usage)
        return false;
    g_autofree char *stat = read_file(cgroup, directory, "memory.stat");
    g_autofree char *events = read_file(cgroup, directory, version->files.events);
    uint64_t files = number_after(stat, version->all_files);
    uint64_t shared = number_after(stat, version->shared);
    *account = (struct cgroup_account){
        .total = g_ascii_strtoull(usage, NULL, 10),
        .anonymous = number_after(stat, version->anonymous),
        .page_cache = minus_or_zero(files, shared),
        .shared = shared,
        .kernel = version->files.kernel ? read_number(cgroup, directory, version->files.kernel)
                                        : number_after(stat, "kernel") + number_after(stat, "sock"),
        .limit = read_number(cgroup, directory, version->files.limit),
        .oom_kills = number_after(events, "oom_kill"),
        .tightest = cgroup_read(cgroup),
    };
    return true;
}

bool cgroup_path_holds(const char *outer, const char *inner)
{
    size_t length = g_str_equal(outer, "/") ? 0 : strlen(outer);
    const char *below = strncmp(outer, inner, length) ? NULL : inner + length;
    return below && (!*below || *below == '/') && !g_str_has_prefix(below, "/..");
}
