/* Builds snapshots from the rows of a recording. */
#pragma once

#include "store/reader.h"

/* Adds its processes to the snapshot of that id. */
bool load_snapshot(struct reader *reader, uint32_t id, struct snapshot *snapshot, GError **error);

/* Adds processes that have only their categories to each of `count` snapshots, whose ids rise, in
 * one pass over the file. */
bool load_outlines(struct reader *reader, const uint32_t *ids, struct snapshot *const *snapshots,
                   guint count, GError **error);
