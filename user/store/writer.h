/* Writes rows to a recording, leaving out those that it already holds. A snapshot is one
 * transaction: begin, offer every row that is true of it, commit. */
#pragma once

#include "store/row.h"

struct writer;

/* Creates the tables in the empty file at `path`, no part of which may be a symbolic link. */
struct writer *writer_open(const char *path, GError **error);
void writer_close(struct writer *writer);

/* Beginning the last snapshot again replaces its rows. */
void writer_begin(struct writer *writer, uint32_t snapshot_id);
/* Ends the rows that were not offered. On any failure since the beginning, the file stays as it
 * was, and the writer forgets every id that it gave out. */
bool writer_commit(struct writer *writer, GError **error);

void writer_add_snapshot(struct writer *writer, const struct row *row);
/* For a table with spans. */
void writer_offer(struct writer *writer, enum table_id table, const struct row *row);
/* For modules, frames and stacks. Returns the id of the row, or of an equal one. */
uint32_t writer_intern(struct writer *writer, enum table_id table, const struct row *row);
