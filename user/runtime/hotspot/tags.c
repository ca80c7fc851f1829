#include "runtime/hotspot/tags.h"

#include "runtime/hotspot/vmstructs.h"
#include "target/files.h"

#define MAX_NAME 64

/* An array with one entry for each tag, whose last word points to the printed name. */
static const struct table {
    const char *symbol;
    uint64_t stride;
} tables[] = {
    {"_ZN7NMTUtil18_memory_type_namesE", 8},
    {"_ZN7NMTUtil8_stringsE", 16},
};

/* GNU ld leaves a pointer in the file as it would be at a bias of 0. */
static char *read_name(struct module *library, uint64_t slot)
{
    char name[MAX_NAME];
    uint64_t offset, address;
    if (!module_file_offset(library, slot, &offset) ||
        !file_read(module_fd(library), offset, &address, sizeof(address)) || !address ||
        !vmstructs_read_literal(&(struct loaded_module){library, 0}, address, name, sizeof(name)))
        return NULL;
    return g_strdup(name);
}

GPtrArray *tags_read(struct module *library)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(tables) && !names->len; i++) {
        struct symbol array;
        module_find_symbols(library, &tables[i].symbol, 1, &array);
        uint64_t stride = tables[i].stride;
        char *name;
        while (names->len < MIN(array.size / stride, MAX_TAGS) &&
               (name = read_name(library, array.address + (names->len + 1) * stride - 8)))
            g_ptr_array_add(names, name);
    }
    return names;
}
