#include "allocators/code.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Finding every exit of every entry point of jemalloc takes a tenth of this. */
    MOST_INSTRUCTIONS = 250 * 1000,
    /* A browser's .eh_frame and relocations take a tenth of this. */
    MOST_TABLE_BYTES = 256 << 20,
    MOST_SEGMENTS = 64,
};

struct code {
    const struct module *module;
    struct symbol memset; /* looked up on demand */
    Elf *elf;
    struct decoder *decoder;
    GArray *segments;         /* GElf_Phdr of the executable ones */
    GArray *functions;        /* struct code_range, sorted */
    GHashTable *slots;        /* address to struct destination */
    GHashTable *instructions; /* address to struct instruction */
    uint64_t table_bytes;
};

static void read_segments(struct code *code)
{
    GElf_Phdr segment;
    for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(code->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            g_array_append_val(code->segments, segment);
}

static Elf_Data *read_table(struct code *code, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_size > MOST_TABLE_BYTES - code->table_bytes)
        return NULL;
    code->table_bytes += header.sh_size;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

/* Compilers give a function's start as a 32-bit offset from the field itself, and say so in the
 * last byte of the augmentation. */
static bool has_usual_encoding(const Dwarf_CIE *cie)
{
    return g_str_has_suffix(cie->augmentation, "R") && cie->augmentation_data_size > 0 &&
           cie->augmentation_data[cie->augmentation_data_size - 1] ==
               (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

static int compare_starts(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void read_functions(struct code *code, Elf_Data *data, uint64_t section_address)
{
    const unsigned char *ident = (const unsigned char *)elf_getident(code->elf, NULL);
    g_autoptr(GHashTable) usual = g_hash_table_new(NULL, NULL);
    Dwarf_CFI_Entry entry;
    int32_t fields[2]; /* start and length */

    for (Dwarf_Off offset = 0, next = 0;
         dwarf_next_cfi(ident, data, true, offset, &next, &entry) == 0; offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            if (has_usual_encoding(&entry.cie))
                g_hash_table_add(usual, ADDRESS_KEY(offset));
        } else if (g_hash_table_contains(usual, ADDRESS_KEY(entry.fde.CIE_pointer)) &&
                   entry.fde.end - entry.fde.start >= (ptrdiff_t)sizeof fields) {
            memcpy(fields, entry.fde.start, sizeof fields);
            uint64_t start =
                section_address + (entry.fde.start - (uint8_t *)data->d_buf) + fields[0];
            struct code_range function = {start, start + (uint32_t)fields[1]};
            if (function.end > function.start)
                g_array_append_val(code->functions, function);
        }
    }
}

static void read_slots(struct code *code, Elf_Data *relocations, Elf_Scn *symbol_section)
{
    Elf_Data *symbols = read_table(code, symbol_section);
    GElf_Shdr header;
    GElf_Rela relocation;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbol_section, &header))
        return;

    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        unsigned type = GELF_R_TYPE(relocation.r_info);
        struct destination to = {0};
        if (arch_relocates_by_resolver(type))
            to.resolver = relocation.r_addend;
        else if (!arch_relocates_call_slot(type) ||
                 !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        else if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            to.address = symbol.st_value;
        else
            to.import = elf_strptr(code->elf, header.sh_link, symbol.st_name);
        g_hash_table_insert(code->slots, ADDRESS_KEY(relocation.r_offset),
                            g_memdup2(&to, sizeof to));
    }
}

static void read_sections(struct code *code)
{
    size_t names;
    if (elf_getshdrstrndx(code->elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));) {
        GElf_Shdr header;
        Elf_Data *data;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
            continue;
        if (header.sh_type == SHT_RELA && (data = read_table(code, section)))
            read_slots(code, data, elf_getscn(code->elf, header.sh_link));
        else if (g_strcmp0(elf_strptr(code->elf, names, header.sh_name), ".eh_frame") == 0 &&
                 (data = read_table(code, section)))
            read_functions(code, data, header.sh_addr);
    }
    g_array_sort(code->functions, compare_starts);
}

struct code *code_open(const struct module *module)
{
    struct code *code = g_new(struct code, 1);
    *code = (struct code){
        .module = module,
        .elf = module_begin_elf(module),
        .decoder = decoder_new(),
        .segments = g_array_new(false, false, sizeof(GElf_Phdr)),
        .functions = g_array_new(false, false, sizeof(struct code_range)),
        .slots = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .instructions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    GElf_Ehdr header;
    if (gelf_getehdr(code->elf, &header) && arch_runs_machine(header.e_machine)) {
        read_segments(code);
        read_sections(code);
    }
    return code;
}

void code_free(struct code *code)
{
    g_hash_table_unref(code->instructions);
    g_hash_table_unref(code->slots);
    g_array_unref(code->functions);
    g_array_unref(code->segments);
    decoder_free(code->decoder);
    elf_end(code->elf);
    g_free(code);
}

struct code *code_of(struct module *module)
{
    GQuark key = g_quark_from_static_string("code");
    if (!module_get_data(module, key))
        module_set_data(module, key, code_open(module), (GDestroyNotify)code_free);
    return module_get_data(module, key);
}

static ssize_t read_bytes(const struct code *code, uint64_t address, uint8_t *bytes, size_t size)
{
    for (unsigned i = 0; i < code->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(code->segments, GElf_Phdr, i);
        uint64_t offset = address - segment->p_vaddr;
        if (offset < segment->p_filesz)
            return pread(module_fd(code->module), bytes, MIN(size, segment->p_filesz - offset),
                         (off_t)(segment->p_offset + offset));
    }
    return 0;
}

const struct instruction *code_at(struct code *code, uint64_t address)
{
    struct instruction *known = g_hash_table_lookup(code->instructions, ADDRESS_KEY(address));
    if (known || !address || g_hash_table_size(code->instructions) >= MOST_INSTRUCTIONS)
        return known;

    uint8_t bytes[ARCH_LONGEST_INSTRUCTION];
    struct instruction decoded;
    ssize_t size = read_bytes(code, address, bytes, sizeof bytes);
    if (size <= 0 || !decoder_decode(code->decoder, bytes, size, address, &decoded))
        return NULL;
    known = g_memdup2(&decoded, sizeof decoded);
    g_hash_table_insert(code->instructions, ADDRESS_KEY(address), known);
    return known;
}

bool code_call_before(struct code *code, uint64_t address, struct instruction *call)
{
    /* Direct calls come first: their bytes may end in those of an indirect one. */
    static const uint8_t lengths[] = {5, 4, 2, 3, 6, 7};
    uint8_t bytes[7];
    if (read_bytes(code, address - sizeof bytes, bytes, sizeof bytes) != sizeof bytes)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++)
        if (decoder_decode(code->decoder, bytes + sizeof bytes - lengths[i], lengths[i],
                           address - lengths[i], call) &&
            call->flow == FLOW_CALL && call->next == address)
            return true;
    return false;
}

static int compare_with_range(const void *key, const void *element)
{
    const uint64_t *address = key;
    const struct code_range *range = element;
    return *address < range->start ? -1 : *address >= range->end;
}

const struct code_range *code_function(const struct code *code, uint64_t address)
{
    if (code->functions->len == 0)
        return NULL;
    return bsearch(&address, code->functions->data, code->functions->len, sizeof(struct code_range),
                   compare_with_range);
}

static const struct destination *slot_of(const struct code *code, const struct instruction *jump)
{
    return jump->slot ? g_hash_table_lookup(code->slots, ADDRESS_KEY(jump->slot)) : NULL;
}

struct destination code_destination(struct code *code, const struct instruction *instruction)
{
    const struct destination *named = slot_of(code, instruction);
    const struct instruction *stub =
        instruction->target ? code_at(code, instruction->target) : NULL;
    if (stub && stub->is_filler)
        stub = code_at(code, stub->next);
    if (stub && stub->flow == FLOW_JUMP)
        named = slot_of(code, stub);
    return named ? *named : (struct destination){.address = instruction->target};
}

bool code_leads_to_memset(struct code *code, const struct instruction *instruction)
{
    static const char *const name = "memset";
    struct destination to = code_destination(code, instruction);
    if (!to.resolver)
        return g_strcmp0(to.import, name) == 0;
    if (!code->memset.name) {
        module_find_symbols(code->module, &name, 1, &code->memset);
        code->memset.name = name;
    }
    return to.resolver == code->memset.address;
}
