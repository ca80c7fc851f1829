/* What the last survey of the VM found. It outlasts the process. */
#pragma once

#include "runtime/hotspot/arenas.h"
#include "runtime/hotspot/ranges.h"

#define NMT_HEADER 16

struct vm_findings {
    struct vm_ranges ranges;
    uint64_t classes, array_classes; /* the first includes the second */
    uint64_t nmt_overhead;           /* what NMT, if it is on, adds to each of the VM's blocks */
    struct arenas *arenas;
};

void findings_init(struct vm_findings *findings);
void findings_clear(struct vm_findings *findings);
void findings_read(struct vm_findings *findings, const struct vm *vm, struct survey *survey);
