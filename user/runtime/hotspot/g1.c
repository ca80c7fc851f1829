/* The VM does not describe these tables. But each has a mapper, which the heap's object points to,
 * and a mapper is known by its table of virtual functions. */
#include "runtime/hotspot/g1.h"

#include "runtime/hotspot/names.h"
#include "runtime/hotspot/ranges.h"

#define MAX_HEAP_WORDS 2048
#define MAPPER_WORDS 5 /* the bounds of its space are two neighbours among them */
#define VTABLE_HEADER 16

static void label_if_mapper(const struct vm *vm, struct survey *survey, uint64_t address)
{
    uint64_t words[MAPPER_WORDS];
    if (address % 8 || !residency_read(survey->residency, address, words, sizeof(words)) ||
        (words[0] !=
             vm_value(vm, "vtable of G1RegionsLargerThanCommitSizeMapper") + VTABLE_HEADER &&
         words[0] !=
             vm_value(vm, "vtable of G1RegionsSmallerThanCommitSizeMapper") + VTABLE_HEADER))
        return;
    for (size_t i = 1; i + 1 < MAPPER_WORDS; i++) {
        uint64_t start = words[i], end = words[i + 1];
        if (start == page_floor(start) &&
            ranges_label_mapped(survey, start, end - start, NMT_GC, "side table of G1"))
            return;
    }
}

void g1_label_tables(const struct vm *vm, struct survey *survey)
{
    uint64_t words[MAX_HEAP_WORDS];
    size_t count = MIN(vm_value(vm, "G1CollectedHeap") / 8, MAX_HEAP_WORDS);
    if (!vm_static(vm, "UseG1GC", 1) ||
        !target_read_memory(vm->target, vm_static(vm, "Universe::_collectedHeap", 8), words,
                            count * 8))
        return;
    for (size_t i = 0; i < count; i++)
        label_if_mapper(vm, survey, words[i]);
}
