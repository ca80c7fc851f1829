/* A process's mappings, from /proc/PID/maps or smaps. */
#pragma once

#include "target/target.h"

#include <stdio.h>

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* in the file */
    uint64_t inode;
    dev_t device;
    int protection; /* PROT_ bits */
    bool shared;
    bool deleted;
    char *path; /* without " (deleted)"; "[heap]" and the like; "" if anonymous */

    /* In bytes, and only from maps_read_with_usage(). */
    uint64_t resident, anonymous, swap, transparent_huge, hugetlb, page_size;
    bool no_reserve, huge_advised, huge_forbidden;
};

/* Each returns a new array of struct mapping in address order, which owns the paths. A process
 * that has exited is a failure. */
GArray *maps_read(struct target *target, GError **error);
GArray *maps_read_with_usage(struct target *target, GError **error);
/* The same from the text of either file. Lines that make no sense are skipped. */
GArray *maps_parse(FILE *text);

/* The mapping that holds the address, or NULL. */
const struct mapping *maps_find(const GArray *mappings, uint64_t address);
