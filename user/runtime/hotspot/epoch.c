#include "runtime/hotspot/epoch.h"

#include <string.h>

#define MAX_COUNTERS 4096
#define COUNTER_WORDS 8 /* of a PerfCounter, one of which points to its entry */

/* The address of the entry's value, or 0 if it is some other entry, or none. */
static uint64_t as_unloading_counter(const struct vm *vm, uint64_t entry)
{
    char name[32];
    vm_read_string(vm, entry + vm_field(vm, entry, "PerfDataEntry::name_offset", 4), name,
                   sizeof(name));
    return strcmp(name, "java.cls.unloadedClasses") == 0
               ? entry + vm_field(vm, entry, "PerfDataEntry::data_offset", 4)
               : 0;
}

/* The VM keeps this counter even with -XX:-UsePerfData. */
static uint64_t find_by_symbol(const struct vm *vm)
{
    uint64_t object = vm_static(vm, "ClassLoadingService::_classes_unloaded_count", 8), found = 0;
    for (uint64_t i = 0; object && !found && i < COUNTER_WORDS; i++)
        found = as_unloading_counter(vm, vm_read(vm, object + i * 8, 8));
    return found;
}

static uint64_t find_in_performance_data(const struct vm *vm)
{
    uint64_t prologue = vm_static(vm, "PerfMemory::_prologue", 8), found = 0;
    uint64_t count = vm_field(vm, prologue, "PerfDataPrologue::num_entries", 4);
    uint64_t entry = prologue + vm_field(vm, prologue, "PerfDataPrologue::entry_offset", 4);
    for (uint64_t i = 0; !found && i < MIN(count, MAX_COUNTERS); i++) {
        found = as_unloading_counter(vm, entry);
        entry += vm_field(vm, entry, "PerfDataEntry::entry_length", 4);
    }
    return found;
}

/* Failing both, the count of collections serves: one always starts between a class's last use and
 * its unloading. It changes far more often than it need, which costs us time and some names. */
uint64_t epoch_find_counter(const struct vm *vm)
{
    uint64_t counter = find_by_symbol(vm) ?: find_in_performance_data(vm);
    return counter
               ?: vm_static(vm, "Universe::_collectedHeap", 8) +
                      vm_value(vm, "CollectedHeap::_total_collections");
}

uint32_t epoch_now(const struct vm *vm)
{
    return vm_read(vm, vm->epoch_counter, 4) + 1;
}
