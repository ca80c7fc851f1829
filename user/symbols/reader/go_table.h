/* The table of functions that the Go runtime needs, and that strip therefore leaves. */
#pragma once

#include "target/elf_file.h"

/* Takes the contents of .gopclntab, as Go writes it since 1.18. */
void go_table_visit(const uint8_t *table, size_t size,
                    void (*visit)(const struct symbol *symbol, void *context), void *context);
