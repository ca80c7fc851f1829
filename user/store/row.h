/* Moves a row's fields to and from SQLite, as the schema lists them. */
#pragma once

#include "store/schema.h"

#include <sqlite3.h>

/* Longer text is cut when it is recorded, and refused when it is read. */
#define ROW_TEXT_LIMIT (1 << 20)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Returns bytes that are equal exactly when the rows' fields are. */
GBytes *row_identity(const struct row *row, enum table_id table);

/* For schema_insert(). The row's strings must last until the statement has run. */
void row_bind(const struct row *row, enum table_id table, sqlite3_stmt *insert);

/* For schema_select(). Sets only the table's fields, with text copied into `strings`. Returns NULL,
 * or the first field whose value is one that no recorder writes. */
const struct field *row_read(struct row *row, enum table_id table, sqlite3_stmt *select,
                             GStringChunk *strings);

void row_copy_fields(struct row *to, const struct row *from, enum table_id table);
/* Points the row's text at copies in `strings`. */
void row_move_strings(struct row *row, enum table_id table, GStringChunk *strings);
