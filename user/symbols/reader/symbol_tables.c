#include "symbols/reader/symbol_tables.h"

#include "symbols/aliases.h"
#include "symbols/reader/go_table.h"
#include "symbols/reader/reply.h"

#include <lzma.h>

enum {
    MAX_MINI_DEBUG_BYTES = 128 << 20
};

struct search {
    struct addresses addresses;
    struct symbol *best; /* each owns its name */
    bool saw_symtab;
};

static bool is_better(const struct symbol *symbol, const struct symbol *best)
{
    if (!best->name)
        return true;
    /* In hand-written code one function may lie inside another. */
    if (symbol->address != best->address)
        return symbol->address > best->address;
    if (symbol->global != best->global)
        return symbol->global;
    if (symbol->dynamic != best->dynamic)
        return symbol->dynamic;
    return alias_is_plainer(symbol->name, best->name);
}

static void consider(const struct symbol *symbol, void *context)
{
    struct search *search = context;
    if (!symbol->defined || !symbol->function)
        return;
    search->saw_symtab |= !symbol->dynamic;
    /* A symbol with no size names its own address and no other. */
    struct index_span span =
        addresses_within(search->addresses, symbol->address, MAX(symbol->size, 1));
    for (size_t i = span.first; i < span.end; i++) {
        struct symbol *best = &search->best[i];
        if (is_better(symbol, best)) {
            g_free((char *)best->name);
            *best = *symbol;
            best->name = g_strndup(symbol->name, strnlen(symbol->name, MAX_RECORD_TEXT));
        }
    }
}

static const Elf_Data *read_section(Elf *elf, const char *name)
{
    const Elf_Data *data = elf_rawdata(elf_file_section(elf, name), NULL);
    return data && data->d_buf ? data : NULL;
}

/* MiniDebugInfo is an xz-compressed ELF file with the symbols that .dynsym lacks. */
static void search_mini_debug_info(Elf *module, struct search *search)
{
    const Elf_Data *packed = read_section(module, ".gnu_debugdata");
    if (!packed)
        return;
    /* Pages that are never written cost nothing. */
    g_autofree uint8_t *image = g_malloc(MAX_MINI_DEBUG_BYTES);
    uint64_t memory_limit = MAX_MINI_DEBUG_BYTES;
    size_t consumed = 0, size = 0;
    if (lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &consumed, packed->d_size,
                                  image, &size, MAX_MINI_DEBUG_BYTES) != LZMA_OK) {
        reply_problem("its MiniDebugInfo is damaged or over %d MB", MAX_MINI_DEBUG_BYTES >> 20);
        return;
    }
    g_autoptr(Elf) elf = elf_memory((char *)image, size);
    elf_file_visit_symbols(elf, consider, search);
}

static void search_go_table(Elf *module, struct search *search)
{
    const Elf_Data *table = read_section(module, ".gopclntab");
    if (table || (table = read_section(module, ".data.rel.ro.gopclntab")))
        go_table_visit(table->d_buf, table->d_size, consider, search);
}

void symbol_tables_name(const struct reader_request *request, struct addresses addresses,
                        char **functions)
{
    g_autofree struct symbol *best = g_new0(struct symbol, addresses.count);
    struct search search = {.addresses = addresses, .best = best};
    g_autoptr(Elf) module = elf_begin(request->files.module, ELF_C_READ, NULL);
    g_autoptr(Elf) debug = elf_begin(request->files.debug, ELF_C_READ, NULL);
    elf_file_visit_symbols(module, consider, &search);
    if (!search.saw_symtab)
        elf_file_visit_symbols(debug, consider, &search);
    if (!search.saw_symtab) {
        search_mini_debug_info(module, &search);
        search_go_table(module, &search);
    }
    for (size_t i = 0; i < addresses.count; i++) {
        functions[i] = (char *)best[i].name;
        /* In Go, "main.cold" is a function of its own. */
        if (functions[i] && !request->is_go)
            alias_drop_clone_suffix(functions[i]);
    }
}
