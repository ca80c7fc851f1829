/* --hide-native: stacks without the frames that a Java method called into. */
#pragma once

#include "report/format.h"

/* Returns a new snapshot. Its processes are views that last as long as it does: hold the snapshot,
 * never one of them. */
struct snapshot *hide_native(const struct snapshot *snapshot);

/* Calls the writer, after hiding native frames in the snapshot and the baseline if so asked. */
void hide_native_and_write(report_writer *write, FILE *out, const struct snapshot *snapshot,
                           const struct report_options *options);
