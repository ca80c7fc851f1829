#include "inject/linkage.h"

#include "target/files.h"

#include <link.h>
#include <unistd.h>

#define MAX_LIBRARIES 16384
#define MAX_AUXV_ENTRIES 128

/* An address in the dynamic linker, or else in the program, which may be the linker run by hand. */
static uint64_t find_linker(struct target *target)
{
    autoclose int file = target_open_proc(target, "auxv");
    Elf64_auxv_t entries[MAX_AUXV_ENTRIES];
    ssize_t count = read(file, entries, sizeof entries) / (ssize_t)sizeof *entries;
    uint64_t program = 0;
    for (ssize_t i = 0; i < count; i++) {
        if (entries[i].a_type == AT_BASE && entries[i].a_un.a_val)
            return entries[i].a_un.a_val;
        if (entries[i].a_type == AT_PHDR)
            program = entries[i].a_un.a_val;
    }
    return program;
}

static enum outcome find_debug(struct linkage *linkage, GError **error)
{
    const struct mapping *mapping = maps_find(linkage->mappings, find_linker(linkage->target));
    if (!mapping)
        return postpone(error, "its program is still being loaded");
    g_autoptr(Module) linker = module_open(linkage->modules, linkage->target, mapping, error);
    if (!linker)
        return OUTCOME_REFUSED;
    const struct links *links = links_of(linker);
    uint64_t bias;
    if (!module_bias(linker, mapping, &bias) || (!links->debug && !links->debug_pointer))
        return refuse(error,
                      "it is linked statically, so its calls to malloc cannot be redirected");
    linkage->debug = bias + links->debug;
    if (links->debug_pointer)
        target_read_memory(linkage->target, bias + links->debug_pointer, &linkage->debug,
                           sizeof linkage->debug);
    return OUTCOME_DONE;
}

static void library_clear(void *data)
{
    g_clear_pointer(&((struct library *)data)->module, module_unref);
}

/* Libraries keep their order, so the search goes on from the last one that was found. */
static struct module *find_again(const GArray *earlier, const struct library *wanted, guint *next)
{
    for (guint i = *next; earlier && i < earlier->len; i++) {
        const struct library *library = &g_array_index(earlier, struct library, i);
        if (library->dynamic == wanted->dynamic && library->inode == wanted->inode &&
            library->module) {
            *next = i + 1;
            return module_ref(library->module);
        }
    }
    return NULL;
}

static void read_libraries(struct linkage *linkage, const struct link_map *first)
{
    g_autoptr(GArray) earlier = linkage->libraries;
    linkage->libraries = g_array_new(FALSE, FALSE, sizeof(struct library));
    g_array_set_clear_func(linkage->libraries, library_clear);
    struct link_map link = {.l_next = (struct link_map *)first};
    for (guint count = 0, next = 0;
         count < MAX_LIBRARIES && link.l_next &&
         target_read_memory(linkage->target, (uint64_t)link.l_next, &link, sizeof link);
         count++) {
        const struct mapping *mapping = maps_find(linkage->mappings, (uint64_t)link.l_ld);
        if (!mapping || !mapping->inode)
            continue;
        struct library library = {NULL, link.l_addr, (uint64_t)link.l_ld, mapping->inode};
        library.module = find_again(earlier, &library, &next);
        if (!library.module)
            library.module = module_open(linkage->modules, linkage->target, mapping, NULL);
        g_array_append_val(linkage->libraries, library);
    }
}

enum outcome linkage_update(struct linkage *linkage, GError **error)
{
    g_clear_pointer(&linkage->mappings, g_array_unref);
    if (!(linkage->mappings = maps_read(linkage->target, error)))
        return OUTCOME_REFUSED;
    enum outcome outcome = linkage->libraries ? OUTCOME_DONE : find_debug(linkage, error);
    if (outcome != OUTCOME_DONE)
        return outcome;
    struct r_debug debug;
    if (!target_read_memory(linkage->target, linkage->debug, &debug, sizeof debug) || !debug.r_map)
        return postpone(error, "its dynamic linker has not started it yet");
    read_libraries(linkage, debug.r_map);
    linkage->settled = debug.r_state == RT_CONSISTENT;
    return OUTCOME_DONE;
}

void linkage_clear(struct linkage *linkage)
{
    g_clear_pointer(&linkage->mappings, g_array_unref);
    g_clear_pointer(&linkage->libraries, g_array_unref);
}
