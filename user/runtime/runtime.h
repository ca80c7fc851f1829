/* What one allocator or virtual machine knows about itself. The rest of the program sees runtimes
 * only through this header. */
#pragma once

#include "target/module.h"

struct runtime;

/* Returns the runtime that lives in the module, or NULL. It is called when the module is mapped,
 * which may be before any of its code has run. */
struct runtime *runtime_open(struct target *target, const struct loaded_module *loaded);
void runtime_free(struct runtime *runtime);
