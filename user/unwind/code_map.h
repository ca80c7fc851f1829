/* Where a process has code, and whose it is. For one thread's use. */
#pragma once

#include "target/module.h"

struct code {
    uint64_t start, end;
    struct loaded_module loaded; /* the module is borrowed; NULL for code in no readable file */
};

/* A code map is an array of struct code in address order, with no overlaps. */
GArray *code_map_new(void);
/* It replaces what was there. */
void code_map_add(GArray *map, const struct code *code);
void code_map_remove(GArray *map, uint64_t start, uint64_t end);
const struct code *code_map_find(const GArray *map, uint64_t address);
