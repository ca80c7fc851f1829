/* From a mapping to its file, and one module for each file. */
#include "target/module_private.h"

#include "base/error.h"
#include "target/files.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#define VDSO "[vdso]"

/* Reference counted: each of its modules needs the lock to the end. */
struct module_cache {
    GMutex lock;
    GHashTable *files; /* struct stat to struct module */
    struct module *vdso;
};

static guint hash_file(const void *status)
{
    return (guint)((const struct stat *)status)->st_ino;
}

static gboolean equal_files(const void *a, const void *b)
{
    return same_file(a, b);
}

struct module_cache *module_cache_new(void)
{
    struct module_cache *cache = g_atomic_rc_box_new0(struct module_cache);
    g_mutex_init(&cache->lock);
    cache->files = g_hash_table_new(hash_file, equal_files);
    return cache;
}

static void cache_clear(void *data)
{
    struct module_cache *cache = data;
    g_hash_table_unref(cache->files);
    g_mutex_clear(&cache->lock);
}

void module_cache_free(struct module_cache *cache)
{
    if (cache)
        g_atomic_rc_box_release_full(cache, cache_clear);
}

struct module *module_ref(struct module *module)
{
    g_atomic_ref_count_inc(&module->references);
    return module;
}

static bool release_cached(struct module_cache *cache, struct module *module)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&cache->lock);
    if (!g_atomic_ref_count_dec(&module->references))
        return false;
    g_hash_table_remove(cache->files, &module->status);
    if (cache->vdso == module)
        cache->vdso = NULL;
    return true;
}

void module_unref(struct module *module)
{
    struct module_cache *cache = module->cache;
    if (cache ? release_cached(cache, module) : g_atomic_ref_count_dec(&module->references)) {
        module_free(module);
        module_cache_free(cache);
    }
}

/* Takes over the descriptor. The caller holds the lock. */
static struct module *share(struct module_cache *cache, int fd, const char *path, GError **error)
{
    struct stat status = {0};
    fstat(fd, &status);
    struct module *module = g_hash_table_lookup(cache->files, &status);
    if (module) {
        close(fd);
        return module_ref(module);
    }
    if ((module = module_from_fd(fd, path, error))) {
        module->status = status;
        module->cache = g_atomic_rc_box_acquire(cache);
        g_hash_table_insert(cache->files, &module->status, module);
    }
    return module;
}

/* The kernel gives all 64-bit processes the same image, so ours will do, also after an exit. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0)
        file_close(&fd);
    return fd;
}

static struct module *open_vdso(struct module_cache *cache, GError **error)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&cache->lock);
    if (cache->vdso)
        return module_ref(cache->vdso);
    int fd = copy_vdso();
    if (fd < 0) {
        fail(error, "cannot make a copy of " VDSO);
        return NULL;
    }
    return cache->vdso = share(cache, fd, VDSO, error);
}

/* Devices can't be compared: on overlayfs and btrfs, stat and the mapping name different ones.
 * Overlayfs may also keep the number of the layer in the inode's high bits. */
static bool has_inode(int fd, uint64_t inode)
{
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) != 0 || fstatfs(fd, &system) != 0)
        return false;
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return (uint32_t)status.st_ino == (uint32_t)inode;
    return status.st_ino == inode;
}

static int keep_if_mapped(int fd, const struct mapping *mapping)
{
    if (fd >= 0 && !has_inode(fd, mapping->inode)) {
        file_close(&fd);
        errno = ESTALE;
    }
    return fd;
}

static int open_by_path(struct target *target, const struct mapping *mapping)
{
    g_autofree char *inner = target_inner_path(target, mapping->path);
    int fd = keep_if_mapped(target_open_file(target, inner), mapping);
    if (fd >= 0 || errno == ESTALE || g_str_equal(inner, mapping->path))
        return fd;
    /* The path may have been as the target sees it already. */
    return keep_if_mapped(target_open_file(target, mapping->path), mapping);
}

/* The dynamic linker may have cut the mapping down since, as it does where code comes first. */
static int open_as_mapped_now(struct target *target, const struct mapping *mapping)
{
    int cause = errno;
    g_autoptr(GArray) mappings = maps_read(target, NULL);
    const struct mapping *now = mappings ? maps_find(mappings, mapping->start) : NULL;
    int fd =
        now ? keep_if_mapped(target_open_mapped_file(target, now->start, now->end), mapping) : -1;
    errno = cause;
    return fd;
}

static int open_file(struct target *target, const struct mapping *mapping)
{
    int fd = keep_if_mapped(target_open_mapped_file(target, mapping->start, mapping->end), mapping);
    if (fd < 0)
        fd = open_by_path(target, mapping);
    return fd >= 0 ? fd : open_as_mapped_now(target, mapping);
}

struct module *module_open(struct module_cache *cache, struct target *target,
                           const struct mapping *mapping, GError **error)
{
    if (g_str_equal(mapping->path, VDSO))
        return open_vdso(cache, error);
    int fd = open_file(target, mapping);
    if (fd < 0) {
        fail(error, "cannot open %s of pid %d: %s", mapping->path, target_pid(target),
             errno == ESTALE ? "another file has taken its place" : g_strerror(errno));
        return NULL;
    }
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&cache->lock);
    return share(cache, fd, mapping->path, error);
}
