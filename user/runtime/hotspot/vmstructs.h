/* The description of its own structures that HotSpot exports for debuggers, even when stripped. */
#pragma once

#include "target/module.h"

/* Returns a new table from names to uint64_t *, or NULL if the process has not set them up:
 *
 *     "Method::_constMethod"   a field's offset, or a static field's address in the process
 *     "ConstMethod"            a type's size
 *     "InvocationEntryBci"     a constant
 */
GHashTable *vmstructs_read(struct target *target, const struct loaded_module *jvm);

/* Reads a string of the library's from its file, so that no page of the process is touched. */
bool vmstructs_read_literal(const struct loaded_module *jvm, uint64_t address, char *text,
                            size_t size);
