/* --hide-native: stacks without the frames that a Java method called into. */
#pragma once

#include "snapshot/snapshot.h"

/* Returns a new snapshot. Its processes are views that last as long as it does: hold the snapshot,
 * never one of them. */
struct snapshot *hide_native(const struct snapshot *snapshot);
