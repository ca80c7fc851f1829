#include "symbols/reader/dwarf_file.h"

#include "symbols/reader/reply.h"

enum {
    MAX_INFLATED_BYTES = 1 << 30, /* in all */
    /* DWARF shrinks to about a quarter. Far past that, a large section is a bomb. */
    MAX_RATIO = 100,
    SMALL_BYTES = 16 << 20,
};

static const char *const needed_sections[] = {
    ".debug_abbrev", ".debug_addr",     ".debug_info", ".debug_line",        ".debug_line_str",
    ".debug_ranges", ".debug_rnglists", ".debug_str",  ".debug_str_offsets", NULL,
};

static bool inflate_section(Elf_Scn *section, const char *name, uint64_t *budget)
{
    const Elf64_Chdr *header = elf64_getchdr(section);
    uint64_t size = header ? header->ch_size : 0;
    if (size > SMALL_BYTES && size / MAX_RATIO > elf64_getshdr(section)->sh_size) {
        reply_problem("its %s is compressed implausibly well", name);
        return false;
    }
    if (size > *budget) {
        reply_problem("its DWARF inflates to over %d MB; run objcopy --decompress-debug-sections "
                      "on the debug file",
                      MAX_INFLATED_BYTES >> 20);
        return false;
    }
    *budget -= size;
    if (elf_compress(section, 0, 0) < 0) {
        reply_problem("its %s cannot be inflated: %s", name, elf_errmsg(-1));
        return false;
    }
    return true;
}

/* libdw would inflate every section that it knows, and variable locations are often the largest. */
static bool prepare_sections(Elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    uint64_t budget = MAX_INFLATED_BYTES;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            return false;
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (name && g_strv_contains(needed_sections, name)) {
            if ((header.sh_flags & SHF_COMPRESSED) && !inflate_section(section, name, &budget))
                return false;
        } else if (elf_ndxscn(section) != names) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    return true;
}

Dwarf *dwarf_file_open(int fd)
{
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    return elf && prepare_sections(elf) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}
