/* Reads the rows of a recording. Every failure names the file and says what is wrong with it. */
#pragma once

#include "store/row.h"

struct reader;

struct reader *reader_open(const char *path, GError **error);
void reader_close(struct reader *reader);

/* Between these two the file does not change, and its recorder waits. */
void reader_lock(struct reader *reader);
void reader_unlock(struct reader *reader);

/* A row as it was read. Its strings last as long as the reader. */
struct stored_row {
    int64_t since, until; /* both are the id, in a table without spans */
    struct row row;
};

typedef bool row_visitor(const struct stored_row *stored, void *context, GError **error);

/* Visits the rows that hold in any snapshot from `first` to `last`, in the table's order. In a
 * table without spans, those are ids. */
bool reader_visit(struct reader *reader, enum table_id table, int64_t first, int64_t last,
                  row_visitor *visit, void *context, GError **error);
/* For a table without spans. A missing row is damage. */
bool reader_get(struct reader *reader, enum table_id table, int64_t id, struct row *row,
                GError **error);

/* Returns false. */
bool reader_damaged(const struct reader *reader, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
