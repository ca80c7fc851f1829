/* The allocators that we know, and what their functions mean. */
#pragma once

#include "calls.h"

#include <stdbool.h>
#include <stdint.h>

/* Arguments count from 1; 0 stands for none. A table ends at a row with no name. */
struct entry_point {
    const char *name;
    enum call_kind kind;
    uint8_t pointer, size, count;
    bool throws; /* an exception may pass through it, which a return probe would make fatal */
};

struct known_allocator {
    const char *name;
    const char *library;               /* how the soname of a library with nothing else starts */
    const char *prefixes[3];           /* that the standard names may have */
    const char *markers[3];            /* any of these shows that the plain names are its own */
    const struct entry_point *entries; /* beyond the standard ones */
};

extern const struct entry_point standard_entries[];
extern const struct entry_point operator_entries[]; /* C++'s new and delete */
extern const struct known_allocator known_allocators[];

/* The standard or operator entry point of this name, or NULL. */
const struct entry_point *catalog_find(const char *name);
