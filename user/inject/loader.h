/* Maps the sampler into a process: its code from a sealed memfd, since a uprobe needs a file, and
 * zeros for its state. One thread is held for five system calls, and runs no library function. */
#pragma once

#include "inject/linkage.h"
#include "inject/payload.h"

/* *loading_thread names that thread meanwhile, so that the probes can leave its calls out. After a
 * failure the process has the mappings and descriptors that it had before. */
bool loader_load(const struct payload *payload, const struct linkage *linkage,
                 volatile uint32_t *loading_thread, GError **error);
