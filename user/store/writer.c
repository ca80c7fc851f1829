#include "store/writer.h"

#include "base/error.h"

/* How long a commit waits for someone who is reading the recording. */
#define BUSY_TIMEOUT_MS 3000
/* Past this many, interned rows are forgotten, and written again if they recur. */
#define INTERNED_LIMIT (1 << 20)

struct written_row {
    int64_t rowid;
    uint32_t pass; /* in which it was last offered */
};

struct written_table {
    sqlite3_stmt *insert, *end;
    GHashTable *rows; /* identity -> struct written_row */
};

struct writer {
    sqlite3 *database;
    struct written_table tables[TABLE_COUNT];
    uint32_t snapshot_id, pass;
    bool out_of_step; /* the file has open rows that `tables` does not know */
    GError *failure;  /* the first of this transaction; nothing more is written after it */
};

static void check(struct writer *writer, int status)
{
    if (writer->failure || status == SQLITE_OK || status == SQLITE_DONE)
        return;
    int number = sqlite3_system_errno(writer->database);
    bool from_system = (status == SQLITE_IOERR || status == SQLITE_CANTOPEN) && number != 0;
    fail(&writer->failure, "%s",
         from_system ? g_strerror(number) : sqlite3_errmsg(writer->database));
}

static void execute(struct writer *writer, const char *sql)
{
    if (!writer->failure)
        check(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL));
}

static void step(struct writer *writer, sqlite3_stmt *statement)
{
    if (!writer->failure)
        check(writer, sqlite3_step(statement));
    sqlite3_reset(statement);
}

static void create_table(struct writer *writer, enum table_id id)
{
    struct written_table *table = &writer->tables[id];
    g_autofree char *create = schema_create(id);
    g_autofree char *insert = schema_insert(id);
    g_autofree char *end =
        g_strdup_printf("UPDATE %s SET until = ? WHERE rowid = ?", schema_tables[id].name);
    table->rows =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    execute(writer, create);
    check(writer, sqlite3_prepare_v2(writer->database, insert, -1, &table->insert, NULL));
    if (table_has_spans(id))
        check(writer, sqlite3_prepare_v2(writer->database, end, -1, &table->end, NULL));
}

struct writer *writer_open(const char *path, GError **error)
{
    struct writer *writer = g_new0(struct writer, 1);
    check(writer, sqlite3_open_v2(path, &writer->database,
                                  SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW, NULL));
    sqlite3_busy_timeout(writer->database, BUSY_TIMEOUT_MS);
    /* A rollback journal, not a write-ahead log: between commits the one file is the whole
     * recording, to be copied away. */
    g_autofree char *start =
        g_strdup_printf("PRAGMA synchronous = NORMAL; BEGIN; PRAGMA application_id = %d;"
                        "PRAGMA user_version = %d",
                        RECORDING_APPLICATION_ID, RECORDING_VERSION);
    execute(writer, start);
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        create_table(writer, id);
    if (writer_commit(writer, error))
        return writer;
    writer_close(writer);
    return NULL;
}

void writer_close(struct writer *writer)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        sqlite3_finalize(writer->tables[id].insert);
        sqlite3_finalize(writer->tables[id].end);
        g_hash_table_unref(writer->tables[id].rows);
    }
    sqlite3_close(writer->database);
    g_free(writer);
}

void writer_begin(struct writer *writer, uint32_t snapshot_id)
{
    writer->snapshot_id = snapshot_id;
    writer->pass++;
    execute(writer, "BEGIN IMMEDIATE");
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        if (!writer->out_of_step || !table_has_spans(id))
            continue;
        g_autofree char *end = g_strdup_printf("UPDATE %s SET until = %u WHERE until = %d",
                                               schema_tables[id].name, snapshot_id, UNTIL_OPEN);
        execute(writer, end);
    }
}

static void end_rows_not_offered(struct writer *writer, struct written_table *table)
{
    GHashTableIter rows;
    struct written_row *row;
    g_hash_table_iter_init(&rows, table->rows);
    while (g_hash_table_iter_next(&rows, NULL, (void **)&row)) {
        if (row->pass == writer->pass)
            continue;
        sqlite3_bind_int64(table->end, 1, writer->snapshot_id);
        sqlite3_bind_int64(table->end, 2, row->rowid);
        step(writer, table->end);
        g_hash_table_iter_remove(&rows);
    }
}

bool writer_commit(struct writer *writer, GError **error)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        if (table_has_spans(id))
            end_rows_not_offered(writer, &writer->tables[id]);
        else if (g_hash_table_size(writer->tables[id].rows) > INTERNED_LIMIT)
            g_hash_table_remove_all(writer->tables[id].rows);
    }
    execute(writer, "COMMIT");
    writer->out_of_step = writer->failure != NULL;
    if (!writer->failure)
        return true;

    sqlite3_exec(writer->database, "ROLLBACK", NULL, NULL, NULL);
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        g_hash_table_remove_all(writer->tables[id].rows);
    g_propagate_error(error, g_steal_pointer(&writer->failure));
    return false;
}

static int64_t insert_row(struct writer *writer, enum table_id id, const struct row *row)
{
    sqlite3_stmt *insert = writer->tables[id].insert;
    /* Left unbound, an id is chosen by SQLite. */
    if (id == TABLE_SNAPSHOTS || table_has_spans(id))
        sqlite3_bind_int64(insert, 1, writer->snapshot_id);
    row_bind(row, id, insert);
    step(writer, insert);
    return sqlite3_last_insert_rowid(writer->database);
}

static struct written_row *find_or_insert(struct writer *writer, enum table_id id,
                                          const struct row *row)
{
    g_autoptr(GBytes) identity = row_identity(row, id);
    struct written_row *written = g_hash_table_lookup(writer->tables[id].rows, identity);
    if (!written) {
        written = g_new0(struct written_row, 1);
        written->rowid = insert_row(writer, id, row);
        g_hash_table_insert(writer->tables[id].rows, g_bytes_ref(identity), written);
    }
    return written;
}

void writer_add_snapshot(struct writer *writer, const struct row *row)
{
    insert_row(writer, TABLE_SNAPSHOTS, row);
}

void writer_offer(struct writer *writer, enum table_id table, const struct row *row)
{
    find_or_insert(writer, table, row)->pass = writer->pass;
}

uint32_t writer_intern(struct writer *writer, enum table_id table, const struct row *row)
{
    return (uint32_t)find_or_insert(writer, table, row)->rowid;
}
