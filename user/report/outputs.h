/* The terminal and the files that each report goes to. For one thread's use. */
#pragma once

#include "report/options.h"
#include "snapshot/snapshot.h"

#include <stdio.h>

struct outputs;

/* Fails at once if a file cannot be written, and leaves an existing one as it was. */
struct outputs *outputs_open(const struct report_options *options, FILE *terminal, GError **error);
void outputs_close(struct outputs *outputs);

/* What the outputs have seen so far, for a replay to add to. NULL if none of them draws it. */
struct timeline *outputs_timeline(struct outputs *outputs);

/* Tries every output, and reports the first failure. */
bool outputs_write(struct outputs *outputs, struct snapshot *snapshot, GError **error);
