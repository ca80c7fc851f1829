/* A started HotSpot VM, read from outside by the names in its own source.
 *
 *     uint64_t heap = vm_static(vm, "Universe::_collectedHeap", 8);
 *     uint64_t start = vm_field(vm, heap, "CollectedHeap::_reserved", 8);
 *
 * A read gives 0 if the object is NULL, the name is not in this JDK, or the memory is gone, so a
 * chain of reads needs one check at its end. A vm never changes, and any thread may use it. */
#pragma once

#include "runtime/hotspot/tags.h"

struct vm {
    struct target *target;
    struct loaded_module library;
    unsigned version; /* of the JDK: 8, 11, 17... */
    const GPtrArray *tag_names;
    uint64_t epoch_counter; /* see epoch.h */
    GHashTable *values;
};

bool vm_is_in(const struct module *module);

/* The address of the pointer that the VM sets when it has made its heap, or 0 if not yet known. */
uint64_t vm_find_heap_variable(struct target *target, const struct loaded_module *library);

/*
 * Constructors fill the VM's tables in, so call this only once it has made its heap. NULL if it
 * does not describe itself. It borrows all three.
 */
struct vm *vm_open(struct target *target, const struct loaded_module *library,
                   const GPtrArray *tag_names);
void vm_free(struct vm *vm);

/* A name stands for an offset, an address, a size or a constant: see vmstructs.h. */
bool vm_has(const struct vm *vm, const char *name);
uint64_t vm_value(const struct vm *vm, const char *name);

/* Each reads an unsigned number of 1 to 8 bytes. */
uint64_t vm_read(const struct vm *vm, uint64_t address, size_t size);
uint64_t vm_field(const struct vm *vm, uint64_t object, const char *name, size_t size);
uint64_t vm_static(const struct vm *vm, const char *name, size_t size);

/* A C string, cut to fit. It is empty if it cannot be read. */
void vm_read_string(const struct vm *vm, uint64_t address, char *text, size_t size);
