/* Sites take their bytes from the pieces of the address space. */
#pragma once

#include "snapshot/layout.h"
#include "snapshot/reading.h"

struct charges {
    const struct reading_request *request;
    struct reading *reading;
    struct residency *residency;
    GArray *pieces;
};

/* In this order. Blocks and pages take bytes; a mapping site weighs what they leave of its pieces.
 */
void charge_blocks(struct charges *charges);
void charge_pages(struct charges *charges);
void charge_regions(struct charges *charges);
