/* Metaspace is a list of reservations. VMStructs does not describe it. */
#pragma once

#include "runtime/hotspot/vm.h"

struct metaspace_node {
    uint64_t start, size;
};

/* Returns a new array of struct metaspace_node. It is empty unless a known layout gives nodes that
 * add up to the VM's own total. */
GArray *metaspace_nodes(const struct vm *vm, bool class_space);
