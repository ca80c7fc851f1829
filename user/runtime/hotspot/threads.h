/* The VM's threads: their stacks, and their names, which the kernel cuts to 15 bytes. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "runtime/survey.h"

void threads_label(const struct vm *vm, struct survey *survey);
