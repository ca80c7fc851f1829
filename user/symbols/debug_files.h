/* Finds the files that describe a module, and checks that they belong to it. */
#pragma once

#include "symbols/debuginfod.h"
#include "target/module.h"

/* Descriptors; -1 where there is none. */
struct debug_files {
    int module; /* missing if the file has been overwritten since it was loaded */
    int debug;  /* with the DWARF; it may be the module again */
    int shared; /* what dwz moved out of several debug files */
};

struct debug_search {
    struct target *target;
    struct debuginfod *debuginfod;
    struct progress *progress;
};

struct debug_files debug_files_open(const struct debug_search *search, const struct module *module);
void debug_files_close(struct debug_files *files);
