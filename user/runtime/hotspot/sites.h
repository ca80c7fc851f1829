/* What a site in a JVM is for, from its tag and its stack. */
#pragma once

#include "ledger/ledger.h"
#include "runtime/hotspot/vm.h"
#include "snapshot/frame.h"

/* NULL for memory that the VM did not ask for, which NMT does not see. The vm is NULL
 * until it has started. */
const char *sites_category(const GPtrArray *tag_names, const struct vm *vm,
                           const struct site_key *key, const struct backtrace *backtrace);

/* Where NMT puts what Java code allocates through Unsafe, such as direct buffers. */
const char *sites_unsafe_category(const struct vm *vm);
bool sites_is_direct_buffer(const struct backtrace *backtrace);

/* The library that must hand the site's blocks to JVMTI's Deallocate, or NULL. */
const char *sites_agent(const struct backtrace *backtrace);
