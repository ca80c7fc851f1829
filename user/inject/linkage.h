/* The program and libraries of a process, in the order in which its dynamic linker searches them.
 * It is read from the list that the linker keeps for debuggers. */
#pragma once

#include "inject/links.h"
#include "inject/outcome.h"

struct library {
    struct module *module; /* NULL if its file cannot be read */
    uint64_t bias;
    uint64_t dynamic; /* the address of its dynamic section in the process */
    uint64_t inode;
};

struct linkage {
    struct target *target; /* borrowed, like the cache */
    struct module_cache *modules;
    uint64_t debug;
    GArray *mappings;
    GArray *libraries; /* struct library; the program comes first */
    bool settled;      /* the linker is not in the middle of adding or removing any */
};

/* Reads it anew, and quickly for the libraries that it had before. */
enum outcome linkage_update(struct linkage *linkage, GError **error);
void linkage_clear(struct linkage *linkage);
