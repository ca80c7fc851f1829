/* The function around each address, from every table of symbols that a module's files have. */
#pragma once

#include "symbols/addresses.h"
#include "symbols/reader/reader.h"

/* Stores a new, still mangled name in functions[i], or NULL if no symbol covers the address. */
void symbol_tables_name(const struct reader_request *request, struct addresses addresses,
                        char **functions);
