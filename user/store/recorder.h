/* Appends snapshots to a recording; docs/recordings.md describes the file. For one thread's use. */
#pragma once

#include "snapshot/snapshot.h"

struct recorder;

/* Creates the file, for the invoker. It fails rather than replace one that holds anything. */
struct recorder *recorder_open(const char *path, GError **error);
/* Makes the last snapshot's rates exact. A recording with no snapshot is removed. */
void recorder_close(struct recorder *recorder);

/* After a failure the file holds the earlier snapshots, and a later one may still be added. */
bool recorder_add(struct recorder *recorder, struct snapshot *snapshot, GError **error);
