/* Which pages of a process are in RAM or in swap at one moment, from its pagemap. A page that was
 * never touched, or only read and so is the kernel's zero page, is neither. It takes memory in
 * proportion to the runs of such pages. For one thread's use. */
#pragma once

#include "target/maps.h"

#include <unistd.h>

struct weight {
    uint64_t resident, swap;
};

struct residency;

/* The mappings must have their usage. Without the right to read the pagemap, nothing is resident.
 * no_scan reads it entry by entry, as on kernels before 6.7. */
struct residency *residency_new(struct target *target, const GArray *mappings, bool no_scan);
void residency_free(struct residency *residency);

/* False if a part could not be read, or was too large to. */
bool residency_is_complete(const struct residency *residency);

/* The bytes of the range that lie in resident pages, and in swapped ones. */
struct weight residency_weigh(struct residency *residency, uint64_t start, uint64_t end);

/* The first resident address at or after this one, or UINT64_MAX. */
uint64_t residency_next(struct residency *residency, uint64_t address);

/* Reads up to the first page that is not resident, and returns the number of bytes read. */
size_t residency_read_some(struct residency *residency, uint64_t address, void *buffer,
                           size_t size);
/* Reads all of the range, or fails. */
bool residency_read(struct residency *residency, uint64_t address, void *buffer, size_t size);

static inline uint64_t page_floor(uint64_t address)
{
    return address & -(uint64_t)getpagesize();
}

static inline uint64_t page_ceiling(uint64_t address)
{
    return page_floor(address + getpagesize() - 1);
}
