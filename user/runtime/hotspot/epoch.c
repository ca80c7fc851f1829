#include "runtime/hotspot/epoch.h"

#include <string.h>

#define MAX_COUNTERS 4096

static uint64_t find_performance_counter(const struct vm *vm, const char *wanted)
{
    uint64_t prologue = vm_static(vm, "PerfMemory::_prologue", 8);
    uint64_t count = vm_field(vm, prologue, "PerfDataPrologue::num_entries", 4);
    uint64_t entry = prologue + vm_field(vm, prologue, "PerfDataPrologue::entry_offset", 4);
    for (uint64_t i = 0; i < MIN(count, MAX_COUNTERS); i++) {
        char name[32];
        vm_read_string(vm, entry + vm_field(vm, entry, "PerfDataEntry::name_offset", 4), name,
                       sizeof(name));
        if (strcmp(name, wanted) == 0)
            return entry + vm_field(vm, entry, "PerfDataEntry::data_offset", 4);
        entry += vm_field(vm, entry, "PerfDataEntry::entry_length", 4);
    }
    return 0;
}

/* With -XX:-UsePerfData, the count of collections serves: one always starts between a class's last
 * use and its unloading. It changes far more often than it need, which costs us time. */
uint64_t epoch_find_counter(const struct vm *vm)
{
    return find_performance_counter(vm, "java.cls.unloadedClasses")
               ?: vm_static(vm, "Universe::_collectedHeap", 8) +
                      vm_value(vm, "CollectedHeap::_total_collections");
}
