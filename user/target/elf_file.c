#include "target/elf_file.h"

#include "base/error.h"
#include "target/files.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES (32ULL << 30)
enum {
    MAX_SEGMENTS = 256,
    MAX_TABLE_BYTES = 512 << 20, /* of symbols, of their names, or of unwind rules */
    MAX_NOTE_BYTES = 16 << 20,   /* in all; the same for the names of sections */
    MAX_BUILD_ID_BYTES = 64,
};

static bool fits(uint64_t offset, uint64_t size, uint64_t file_size)
{
    return offset <= file_size && size <= file_size - offset;
}

static bool check_segments(int fd, const Elf64_Ehdr *header, GError **error)
{
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (header->e_phnum > MAX_SEGMENTS)
        return fail(error, "it has over %d segments", MAX_SEGMENTS);
    if ((header->e_phnum && header->e_phentsize != sizeof *segments) ||
        !file_read(fd, header->e_phoff, segments, header->e_phnum * sizeof *segments))
        return fail(error, "its table of segments is damaged");
    uint64_t note_bytes = 0;
    for (size_t i = 0; i < header->e_phnum; i++) {
        uint64_t size = MIN(segments[i].p_filesz, MAX_FILE_BYTES);
        note_bytes += segments[i].p_type == PT_NOTE ? size : 0;
        if (note_bytes > MAX_NOTE_BYTES ||
            (segments[i].p_type == PT_GNU_EH_FRAME && size > MAX_TABLE_BYTES))
            return fail(error, "segment %zu is implausibly large", i);
    }
    return true;
}

static bool is_table(const Elf64_Shdr *section)
{
    return section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM ||
           section->sh_type == SHT_STRTAB || section->sh_type == SHT_X86_64_UNWIND;
}

static bool check_sections(int fd, const Elf64_Ehdr *header, uint64_t file_size, GError **error)
{
    /* A count of 0 with an offset escapes to a 64-bit count, which no linked file needs. */
    if (header->e_shnum == 0)
        return header->e_shoff == 0 || fail(error, "it has too many sections");
    g_autofree Elf64_Shdr *sections = g_new(Elf64_Shdr, header->e_shnum);
    if (header->e_shentsize != sizeof *sections || header->e_shstrndx >= header->e_shnum ||
        !file_read(fd, header->e_shoff, sections, header->e_shnum * sizeof *sections))
        return fail(error, "its table of sections is damaged");
    uint64_t note_bytes = 0;
    for (size_t i = 0; i < header->e_shnum; i++) {
        const Elf64_Shdr *section = &sections[i];
        if (section->sh_type == SHT_NOBITS)
            continue;
        bool small = section->sh_type == SHT_NOTE || i == header->e_shstrndx;
        /* libelf would inflate a table of strings unasked, whatever its size. */
        if (!fits(section->sh_offset, section->sh_size, file_size) ||
            ((small || is_table(section)) && (section->sh_flags & SHF_COMPRESSED)))
            return fail(error, "section %zu is damaged", i);
        note_bytes += small ? section->sh_size : 0;
        if (note_bytes > MAX_NOTE_BYTES ||
            (is_table(section) && section->sh_size > MAX_TABLE_BYTES))
            return fail(error, "section %zu is implausibly large", i);
    }
    return true;
}

static bool check(int fd, GError **error)
{
    struct stat status;
    Elf64_Ehdr header;
    if (fstat(fd, &status) != 0 || !file_read(fd, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return fail(error, "it is not an ELF file");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(error, "it is not 64-bit and little-endian");
    if ((uint64_t)status.st_size > MAX_FILE_BYTES)
        return fail(error, "it is larger than %llu GB", MAX_FILE_BYTES >> 30);
    return check_segments(fd, &header, error) && check_sections(fd, &header, status.st_size, error);
}

Elf *elf_file_begin(int fd, GError **error)
{
    if (!check(fd, error))
        return NULL;
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(elf) == ELF_K_ELF)
        return g_steal_pointer(&elf);
    fail(error, "its header is damaged");
    return NULL;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

char *elf_file_format_build_id(const void *bytes, ssize_t size)
{
    if (size < 2 || size > MAX_BUILD_ID_BYTES)
        return NULL;
    GString *hex = g_string_new(NULL);
    for (ssize_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(hex, FALSE);
}

char *elf_file_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return elf_file_format_build_id(bytes, size);
}

static Elf_Scn *first_of_type(Elf *elf, Elf64_Word type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == type)
            return section;
    }
    return NULL;
}

/* Our own copy of the names, ended before any version: .symtab has "memcpy@@GLIBC_2.14". */
static Elf_Data *read_names(Elf *elf, Elf_Scn *table)
{
    Elf_Scn *section = elf_getscn(elf, elf64_getshdr(table)->sh_link);
    const Elf64_Shdr *header = elf64_getshdr(section);
    Elf_Data *names = header && header->sh_type == SHT_STRTAB ? elf_getdata(section, NULL) : NULL;
    if (!names || names->d_size == 0)
        return NULL;
    char *last = (char *)names->d_buf + names->d_size - 1;
    *last = '\0';
    for (char *at = names->d_buf; (at = memchr(at, '@', last - at));)
        *at = '\0';
    return names;
}

static struct symbol describe(const Elf64_Sym *entry, const char *name, bool dynamic)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info), binding = ELF64_ST_BIND(entry->st_info);
    return (struct symbol){
        .name = name,
        .address = entry->st_value,
        .size = entry->st_size,
        .defined = entry->st_shndx != SHN_UNDEF,
        .function = type == STT_FUNC || type == STT_GNU_IFUNC,
        .global = binding != STB_LOCAL,
        .indirect = type == STT_GNU_IFUNC,
        .dynamic = dynamic,
    };
}

static void visit_table(Elf *elf, Elf64_Word type,
                        void (*visit)(const struct symbol *symbol, void *context), void *context)
{
    Elf_Scn *table = first_of_type(elf, type);
    Elf_Data *names = table ? read_names(elf, table) : NULL;
    Elf_Data *entries = names ? elf_getdata(table, NULL) : NULL;
    if (!entries)
        return;
    /* Symbols may share a name, but millions that share one long name would take for ever. */
    int64_t budget = 16 * (int64_t)(names->d_size + entries->d_size);
    for (size_t i = 0; i < entries->d_size / sizeof(Elf64_Sym) && budget > 0; i++) {
        const Elf64_Sym *entry = (const Elf64_Sym *)entries->d_buf + i;
        const char *name = (const char *)names->d_buf + MIN(entry->st_name, names->d_size - 1);
        if (!*name)
            continue;
        budget -= (int64_t)strlen(name);
        struct symbol symbol = describe(entry, name, type == SHT_DYNSYM);
        visit(&symbol, context);
    }
}

void elf_file_visit_symbols(Elf *elf, void (*visit)(const struct symbol *symbol, void *context),
                            void *context)
{
    visit_table(elf, SHT_DYNSYM, visit, context);
    visit_table(elf, SHT_SYMTAB, visit, context);
}
