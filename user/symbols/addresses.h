/* The addresses that need names. Every source of names streams past them once and keeps only what
 * they ask for, so nothing the size of a symbol table stays in memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct addresses {
    const uint64_t *values; /* ascending, each once */
    size_t count;
};

/* The index of the first address that is not below the given one; count if there is none. */
size_t addresses_from(struct addresses addresses, uint64_t address);

/* The indexes from first up to end. */
struct index_span {
    size_t first, end;
};

struct index_span addresses_within(struct addresses addresses, uint64_t start, uint64_t size);
