#include "inject/links.h"

#include <string.h>

/* The largest programs have a few hundred that pass for an allocator's. */
#define MAX_LINKS 65536
#define MAX_NAME 64

/* Allocators have other names for the same functions, such as tc_free and __libc_malloc. */
static bool may_name_a_hook(const char *name)
{
    static const char *const parts[] = {"alloc", "free", "memalign", "new", "delete"};
    if (strnlen(name, MAX_NAME) == MAX_NAME)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (strstr(name, parts[i]))
            return true;
    }
    return g_str_has_prefix(name, "_Zn") || g_str_has_prefix(name, "_Zd");
}

struct symbol_table {
    Elf *elf;
    GElf_Shdr header;
    Elf_Data *data;
};

static const char *read_symbol(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
    return gelf_getsym(table->data, (int)index, symbol)
               ? elf_strptr(table->elf, table->header.sh_link, symbol->st_name)
               : NULL;
}

static void read_exports(struct links *links, const struct symbol_table *table)
{
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 1; (name = read_symbol(table, i, &symbol)); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF)
            continue;
        if (!strcmp(name, "_r_debug"))
            links->debug = symbol.st_value;
        if (!strcmp(name, "_dl_debug_addr"))
            links->debug_pointer = symbol.st_value;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !may_name_a_hook(name) ||
            links->exports->len == MAX_LINKS)
            continue;
        struct export export = {g_strdup(name), symbol.st_value, symbol.st_size,
                                table->header.sh_addr + i * sizeof symbol +
                                    offsetof(GElf_Sym, st_value),
                                type == STT_GNU_IFUNC};
        g_array_append_val(links->exports, export);
    }
}

/* The type of a relocation does not matter, since a slot is judged by what it holds. */
static void read_imports(struct links *links, const struct symbol_table *table, Elf_Data *data)
{
    GElf_Rela relocation;
    for (int i = 0; links->imports->len < MAX_LINKS && gelf_getrela(data, i, &relocation); i++) {
        size_t index = GELF_R_SYM(relocation.r_info);
        GElf_Sym symbol;
        const char *name = index ? read_symbol(table, index, &symbol) : NULL;
        if (!name || relocation.r_offset % sizeof(void *))
            continue;
        bool copied = symbol.st_value == relocation.r_offset && symbol.st_size == sizeof(void *);
        if (!copied && !may_name_a_hook(name))
            continue;
        struct import import = {copied ? NULL : g_strdup(name), relocation.r_offset};
        g_array_append_val(links->imports, import);
    }
}

static void read_links(struct links *links, Elf *elf)
{
    Elf_Scn *symbols = elf_file_section(elf, ".dynsym");
    struct symbol_table table = {.elf = elf, .data = elf_getdata(symbols, NULL)};
    links->readable = table.data && gelf_getshdr(symbols, &table.header);
    if (!links->readable)
        return;
    read_exports(links, &table);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_link == elf_ndxscn(symbols))
            read_imports(links, &table, elf_getdata(section, NULL));
    }
}

/* Both kinds start with their name. */
static void free_name(void *element)
{
    g_free(*(char **)element);
}

static void links_free(void *data)
{
    struct links *links = data;
    g_array_unref(links->exports);
    g_array_unref(links->imports);
    g_free(links);
}

const struct links *links_of(struct module *module)
{
    GQuark key = g_quark_from_static_string("links");
    struct links *links = module_get_data(module, key);
    if (links)
        return links;
    links = g_new0(struct links, 1);
    links->exports = g_array_new(FALSE, FALSE, sizeof(struct export));
    links->imports = g_array_new(FALSE, FALSE, sizeof(struct import));
    g_array_set_clear_func(links->exports, free_name);
    g_array_set_clear_func(links->imports, free_name);
    g_autoptr(Elf) elf = module_begin_elf(module);
    if (elf)
        read_links(links, elf);
    module_set_data(module, key, links, links_free);
    return links;
}

const struct export *links_find_export(const struct links *links, const char *name)
{
    for (guint i = 0; i < links->exports->len; i++) {
        const struct export *export = &g_array_index(links->exports, struct export, i);
        if (!strcmp(export->name, name))
            return export;
    }
    return NULL;
}
