/* What module.c, which reads a file, shares with module_cache.c, which finds and shares it. */
#pragma once

#include "target/module.h"

#include <sys/stat.h>

struct module {
    gatomicrefcount references;
    struct module_cache *cache; /* or NULL */
    GData *data;

    int fd;
    struct stat status; /* when it was opened */
    char *path, *name, *build_id;
    bool is_go;
    GArray *segments; /* Elf64_Phdr; the loadable ones */
};

bool same_file(const struct stat *a, const struct stat *b);
void module_free(struct module *module);
