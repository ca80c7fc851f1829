/* The address ranges that the VM keeps a record of, so that they are known on a late attach too. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "runtime/survey.h"

struct vm_ranges {
    bool heap_found, metaspace_found;
    /* ZGC maps one file, up to three times over. This is how much of it is committed; else 0. */
    uint64_t heap_file_bytes;
};

struct vm_ranges ranges_label(const struct vm *vm, struct survey *survey);

/* Whether every page of the range is mapped. It is how a figure from the VM is checked. */
bool ranges_is_mapped(const struct survey *survey, uint64_t start, uint64_t size);
/* Labels the range if it passes that check, and says whether it did. */
bool ranges_label_mapped(struct survey *survey, uint64_t start, uint64_t size, const char *category,
                         const char *owner);
