/* What a module offers to the dynamic linker and asks of it, as far as allocators are concerned. */
#pragma once

#include "target/module.h"

/* All addresses are the module's own. */
struct export
{
    char *name;
    uint64_t address, size;
    uint64_t entry; /* of the word in .dynsym that holds the address */
    bool indirect;
};

/* A word that the dynamic linker fills in: a GOT entry, or a function pointer among the data. */
struct import {
    char *name; /* NULL for a variable that the program has copied from a library */
    uint64_t slot;
};

struct links {
    bool readable;
    GArray *exports, *imports;
    /* In a dynamic linker: its struct r_debug, or for musl a pointer to that. Else 0. */
    uint64_t debug, debug_pointer;
};

/* The result lives as long as the module. Only one thread at a time may ask. */
const struct links *links_of(struct module *module);
const struct export *links_find_export(const struct links *links, const char *name);
