#include "symbols/debug_files.h"

#include "target/files.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum {
    MAX_CHECKSUM_BYTES = 1 << 30
};

/* What one file says of another that it needs. */
struct link {
    char *build_id; /* NULL: go by the checksum */
    uint32_t checksum;
    GPtrArray *paths; /* where it may be, as the target sees it */
};

static void link_clear(struct link *link)
{
    g_free(link->build_id);
    g_ptr_array_unref(link->paths);
}

static struct link link_new(char *build_id)
{
    struct link link = {.build_id = build_id, .paths = g_ptr_array_new_with_free_func(g_free)};
    if (build_id)
        g_ptr_array_add(link.paths, g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug",
                                                    build_id, build_id + 2));
    return link;
}

/* Both kinds of link are a section with a name, a zero byte, and then what identifies the file. */
static const Elf_Data *read_link(Elf *elf, const char *section_name)
{
    Elf_Scn *section = elf_file_section(elf, section_name);
    if (!section || elf64_getshdr(section)->sh_size > 2 * PATH_MAX)
        return NULL;
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf && memchr(data->d_buf, '\0', data->d_size) ? data : NULL;
}

static bool has_checksum(int fd, uint32_t expected, struct progress *progress)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > MAX_CHECKSUM_BYTES)
        return false;
    uint8_t buffer[32768];
    uLong checksum = 0;
    ssize_t count;
    progress->action = "checking the debug file of";
    for (off_t at = 0; at < status.st_size && (count = pread(fd, buffer, sizeof buffer, at)) > 0;
         at += count) {
        checksum = crc32(checksum, buffer, count);
        if (at % (32 << 20) == 0)
            progress_update(progress);
    }
    return checksum == expected;
}

static bool has_build_id(int fd, const char *expected)
{
    g_autoptr(Elf) elf = elf_file_begin(fd, NULL);
    g_autofree char *build_id = elf ? elf_file_build_id(elf) : NULL;
    return build_id && g_strcmp0(build_id, expected) == 0;
}

static int keep_if_linked(const struct debug_search *search, const struct link *link, int fd)
{
    if (fd >= 0 && !(link->build_id ? has_build_id(fd, link->build_id)
                                    : has_checksum(fd, link->checksum, search->progress)))
        file_close(&fd);
    return fd;
}

/* A target chooses these paths, so among our own files they reach only the debug directory. */
static int open_ours(const char *path)
{
    if (!g_str_has_prefix(path, DEBUG_DIRECTORY "/"))
        return -1;
    autoclose int directory = open(DEBUG_DIRECTORY, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return file_open_in_root(directory, path + strlen(DEBUG_DIRECTORY));
}

/* Sets *path to one of the link's paths, unless the file came from a server. */
static int follow(const struct debug_search *search, const struct link *link, const char **path)
{
    int fd = -1;
    for (unsigned i = 0; fd < 0 && i < link->paths->len; i++) {
        *path = link->paths->pdata[i];
        fd = keep_if_linked(search, link, target_open_file(search->target, *path));
    }
    for (unsigned i = 0; fd < 0 && link->build_id && i < link->paths->len; i++) {
        *path = link->paths->pdata[i];
        fd = keep_if_linked(search, link, open_ours(*path));
    }
    if (fd >= 0 || !link->build_id)
        return fd;
    return keep_if_linked(search, link,
                          debuginfod_open(search->debuginfod, link->build_id, search->progress));
}

static void add_debuglink_paths(struct link *link, Elf *elf, const char *module_path)
{
    const Elf_Data *data = read_link(elf, ".gnu_debuglink");
    if (!data || data->d_size < strlen(data->d_buf) + 1 + sizeof link->checksum)
        return;
    const char *name = data->d_buf;
    memcpy(&link->checksum, name + data->d_size - sizeof link->checksum, sizeof link->checksum);
    g_autofree char *directory = g_path_get_dirname(module_path);
    g_autofree char *beside = g_build_filename(directory, name, NULL);
    /* A module that links to its own name would pass for its own debug file. */
    if (!g_str_equal(beside, module_path))
        g_ptr_array_add(link->paths, g_steal_pointer(&beside));
    g_ptr_array_add(link->paths, g_build_filename(directory, ".debug", name, NULL));
    g_ptr_array_add(link->paths, g_build_filename(DEBUG_DIRECTORY, directory, name, NULL));
}

static int open_shared(const struct debug_search *search, int debug, const char *debug_path)
{
    g_autoptr(Elf) elf = elf_file_begin(debug, NULL);
    const Elf_Data *data = elf ? read_link(elf, ".gnu_debugaltlink") : NULL;
    if (!data)
        return -1;
    const char *name = data->d_buf, *path;
    size_t skip = strlen(name) + 1;
    __attribute__((cleanup(link_clear))) struct link link =
        link_new(elf_file_format_build_id(name + skip, (ssize_t)(data->d_size - skip)));
    if (!link.build_id)
        return -1;
    g_autofree char *directory = g_path_get_dirname(debug_path);
    g_ptr_array_add(link.paths, g_build_filename(*name == '/' ? "/" : directory, name, NULL));
    return follow(search, &link, &path);
}

struct debug_files debug_files_open(const struct debug_search *search, const struct module *module)
{
    struct debug_files files = {-1, -1, -1};
    const char *build_id = module_build_id(module);
    if (module_is_unchanged(module) || has_build_id(module_fd(module), build_id))
        files.module = fcntl(module_fd(module), F_DUPFD_CLOEXEC, 0);
    g_autoptr(Elf) elf = elf_file_begin(files.module, NULL);
    g_autofree char *inner_path = target_inner_path(search->target, module_path(module));
    const char *debug_path = inner_path;
    __attribute__((cleanup(link_clear))) struct link link = link_new(g_strdup(build_id));
    if (elf && elf_file_section(elf, ".debug_info")) {
        files.debug = fcntl(files.module, F_DUPFD_CLOEXEC, 0);
    } else {
        if (elf)
            add_debuglink_paths(&link, elf, inner_path);
        files.debug = follow(search, &link, &debug_path);
    }
    files.shared = open_shared(search, files.debug, debug_path);
    return files;
}

void debug_files_close(struct debug_files *files)
{
    file_close(&files->module);
    file_close(&files->debug);
    file_close(&files->shared);
}
