/* The annotated memory map of a process. An entry's site, where the snapshot has it, adds the stack
 * that made the mapping. */
#pragma once

#include "report/options.h"
#include "snapshot/snapshot.h"

#include <stdio.h>

void map_write_text(FILE *out, const struct snapshot *snapshot,
                    const struct report_options *options);
void map_write_json(FILE *out, const struct snapshot *snapshot,
                    const struct report_options *options);
