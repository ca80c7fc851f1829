/* Reading an untrusted ELF file, whether a module or a debug file. libelf allocates whatever sizes
 * a file claims, and a sparse file can claim any, so they are checked first. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* A new handle that borrows the descriptor and reads rather than maps. It refuses a file that is
 * damaged, enormous, or not 64-bit little-endian ELF; the message gives only the cause. */
Elf *elf_file_begin(int fd, GError **error);

/* The first section of that name that has contents, or NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);

/* A new string in hex; NULL if there is no build id, or none of a plausible size. */
char *elf_file_build_id(Elf *elf);
char *elf_file_format_build_id(const void *bytes, ssize_t size);

struct symbol {
    const char *name; /* as in the file: mangled, without a version; valid during the visit */
    uint64_t address, size;
    bool defined, function, global, indirect; /* indirect: an IFUNC resolver */
    bool dynamic;                             /* from .dynsym */
};

/* Visits the named symbols of .dynsym, then of .symtab. */
void elf_file_visit_symbols(Elf *elf, void (*visit)(const struct symbol *symbol, void *context),
                            void *context);
