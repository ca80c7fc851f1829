/* A module is one ELF file that a target runs code from. It holds the file open, so names still
 * resolve after the file is deleted or the process exits. Reference counted; any thread may call
 * anything. The file is untrusted. */
#pragma once

#include "target/elf_file.h"
#include "target/maps.h"

struct module;
typedef struct module Module;

/* Shares one module among all the mappings and processes that use the same file. It holds no
 * reference of its own, and may be freed before its modules. */
struct module_cache;
struct module_cache *module_cache_new(void);
void module_cache_free(struct module_cache *cache);

/* Returns a reference to the module behind a mapping; "[vdso]" is one too. It uses the mapping's
 * range, inode and path. The mapping, and the process, may be gone by now: then the path is tried
 * inside the target's root. A file with another inode is refused, as is a damaged or enormous one.
 */
struct module *module_open(struct module_cache *cache, struct target *target,
                           const struct mapping *mapping, GError **error);
/* The same for a file of our own, outside any cache. It takes over the descriptor. */
struct module *module_from_fd(int fd, const char *path, GError **error);
struct module *module_ref(struct module *module);
void module_unref(struct module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_unref)

const char *module_path(const struct module *module);
/* What reports call it: the soname ("libz.so.1") if it has one, else the file's name. */
const char *module_name(const struct module *module);
const char *module_build_id(const struct module *module); /* in hex, or NULL */
int module_fd(const struct module *module);               /* borrowed; use pread */
bool module_is_go(const struct module *module);

/* A cache gives out one module for each device, inode, size and time of change, so two equal
 * pointers are the same file. This says whether the file still is as it was when opened. */
bool module_is_unchanged(const struct module *module);

/* Data that other code keeps for as long as the module lives. */
void module_set_data(struct module *module, GQuark key, void *data, GDestroyNotify destroy);
void *module_get_data(struct module *module, GQuark key);

/* A new handle for one thread's use, to be closed with elf_end(). It reads rather than maps, so a
 * file that is truncated under us gives an error and not SIGBUS. */
Elf *module_begin_elf(const struct module *module);

/* An "address" in a module is the virtual address that its ELF file gives. Adding the bias gives
 * the address in a process. Both fail outside the file's loadable segments. */
bool module_bias(const struct module *module, const struct mapping *code, uint64_t *bias);
bool module_file_offset(const struct module *module, uint64_t address, uint64_t *offset);

/* Visits .dynsym and .symtab, so a name may come twice. */
void module_visit_symbols(const struct module *module,
                          void (*visit)(const struct symbol *symbol, void *context), void *context);

/* Looks up count defined symbols in one pass. The size and address of a missing one are 0. */
void module_find_symbols(const struct module *module, const char *const *names, size_t count,
                         struct symbol *found);

/* A module at its place in one process. */
struct loaded_module {
    struct module *module;
    uint64_t bias;
};
