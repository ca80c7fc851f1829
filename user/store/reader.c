#include "store/reader.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUSY_TIMEOUT_MS 10000

struct reader {
    char *path;
    sqlite3 *database;
    int version;
    sqlite3_stmt *selects[TABLE_COUNT];
    GStringChunk *strings;
};

bool reader_damaged(const struct reader *reader, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return fail(error, "%s is damaged (%s); copy it again from where it was recorded", reader->path,
                cause);
}

static bool fail_as_sqlite(const struct reader *reader, GError **error)
{
    const char *path = reader->path;
    switch (sqlite3_errcode(reader->database)) {
    case SQLITE_NOTADB:
        return fail(error, "%s is not a recording; make one with -f FILE.nmt", path);
    case SQLITE_READONLY:
        return fail(error,
                    "%s was cut off while a snapshot was being added; copy it with its -journal "
                    "file to a directory where you may write, and report from there",
                    path);
    case SQLITE_BUSY:
        return fail(error, "%s is locked by another program; close that, or read a copy", path);
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
        return fail(error, "cannot read %s: %s", path,
                    g_strerror(sqlite3_system_errno(reader->database)));
    default:
        return reader_damaged(reader, error, "%s", sqlite3_errmsg(reader->database));
    }
}

static bool query_integer(struct reader *reader, const char *sql, int *value, GError **error)
{
    g_autoptr(sqlite3_stmt) query = NULL;
    if (sqlite3_prepare_v2(reader->database, sql, -1, &query, NULL) != SQLITE_OK ||
        sqlite3_step(query) != SQLITE_ROW)
        return fail_as_sqlite(reader, error);
    *value = sqlite3_column_int(query, 0);
    return true;
}

/* A journal that ends with this mark names another file, which SQLite deletes as it rolls back.
 * Our recorder never writes one. */
static bool journal_names_a_file(const char *path)
{
    static const unsigned char mark[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    unsigned char end[sizeof mark];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool marked = lseek(fd, -(off_t)sizeof end, SEEK_END) >= 0 &&
                  read(fd, end, sizeof end) == sizeof end && memcmp(end, mark, sizeof mark) == 0;
    close(fd);
    return marked;
}

static bool open_database(struct reader *reader, GError **error)
{
    struct stat status;
    if (stat(reader->path, &status) < 0 || access(reader->path, R_OK) < 0)
        return fail(error, "cannot read %s: %s", reader->path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file; name a recording made with -f FILE.nmt",
                    reader->path);

    /* Writable if possible, to roll back a snapshot that SIGKILL cut off. The directory keeps a
     * name from being taken for a URI. */
    g_autofree char *name =
        g_build_filename(g_path_is_absolute(reader->path) ? "/" : ".", reader->path, NULL);
    if (sqlite3_open_v2(name, &reader->database, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
        return fail_as_sqlite(reader, error);
    if (journal_names_a_file(sqlite3_filename_journal(sqlite3_db_filename(reader->database, NULL))))
        return fail(error, "the journal beside %s is not a recording's; remove it", reader->path);

    /* The file's own schema gets to run nothing. */
    sqlite3_db_config(reader->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(reader->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(reader->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(reader->database, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_drop_modules(reader->database, NULL);
    sqlite3_limit(reader->database, SQLITE_LIMIT_LENGTH, 8 * ROW_TEXT_LIMIT);
    sqlite3_busy_timeout(reader->database, BUSY_TIMEOUT_MS);
    return sqlite3_exec(reader->database, "PRAGMA query_only = 1; PRAGMA cell_size_check = 1", NULL,
                        NULL, NULL) == SQLITE_OK ||
           fail_as_sqlite(reader, error);
}

static bool check_version(struct reader *reader, GError **error)
{
    int application = 0;
    if (!query_integer(reader, "PRAGMA application_id", &application, error) ||
        !query_integer(reader, "PRAGMA user_version", &reader->version, error))
        return false;
    if (application != RECORDING_APPLICATION_ID)
        return fail(error, "%s is not a recording; make one with -f FILE.nmt", reader->path);
    if (reader->version > RECORDING_VERSION)
        return fail(error,
                    "%s is a recording of version %d, and this nmt-bpf reads up to version %d; "
                    "use a newer nmt-bpf",
                    reader->path, reader->version, RECORDING_VERSION);
    return reader->version >= 1 || reader_damaged(reader, error, "it has no version");
}

/* A scan of a table with a broken page can end early and without an error. */
static bool check_pages(struct reader *reader, GError **error)
{
    g_autoptr(sqlite3_stmt) check = NULL;
    if (sqlite3_prepare_v2(reader->database, "PRAGMA quick_check(1)", -1, &check, NULL) !=
            SQLITE_OK ||
        sqlite3_step(check) != SQLITE_ROW)
        return fail_as_sqlite(reader, error);
    return g_strcmp0((const char *)sqlite3_column_text(check, 0), "ok") == 0 ||
           reader_damaged(reader, error, "its pages fail SQLite's check");
}

static bool prepare_selects(struct reader *reader, GError **error)
{
    for (enum table_id table = 0; table < TABLE_COUNT; table++) {
        /* A row that was replaced within its own snapshot never held. */
        const char *condition = table_has_spans(table)
                                    ? "until > ?1 AND since <= ?2 AND since < until"
                                    : "rowid BETWEEN ?1 AND ?2";
        g_autofree char *sql = schema_select(table, reader->version, condition);
        if (sqlite3_prepare_v2(reader->database, sql, -1, &reader->selects[table], NULL) !=
            SQLITE_OK)
            return fail_as_sqlite(reader, error);
    }
    return true;
}

struct reader *reader_open(const char *path, GError **error)
{
    struct reader *reader = g_new0(struct reader, 1);
    reader->path = g_strdup(path);
    reader->strings = g_string_chunk_new(1 << 16);
    if (!open_database(reader, error) || !check_version(reader, error) ||
        !prepare_selects(reader, error) || !check_pages(reader, error))
        g_clear_pointer(&reader, reader_close);
    return reader;
}

void reader_close(struct reader *reader)
{
    for (enum table_id table = 0; table < TABLE_COUNT; table++)
        sqlite3_finalize(reader->selects[table]);
    sqlite3_close(reader->database);
    g_string_chunk_free(reader->strings);
    g_free(reader->path);
    g_free(reader);
}

void reader_lock(struct reader *reader)
{
    sqlite3_exec(reader->database, "BEGIN", NULL, NULL, NULL);
}

void reader_unlock(struct reader *reader)
{
    sqlite3_exec(reader->database, "COMMIT", NULL, NULL, NULL);
}

static bool visit_rows(struct reader *reader, enum table_id table, row_visitor *visit,
                       void *context, GError **error)
{
    sqlite3_stmt *select = reader->selects[table];
    int status;
    while ((status = sqlite3_step(select)) == SQLITE_ROW) {
        struct stored_row stored = {.since = sqlite3_column_int64(select, 0),
                                    .until = sqlite3_column_int64(select, 1)};
        const struct field *bad = row_read(&stored.row, table, select, reader->strings);
        if (bad)
            return reader_damaged(reader, error, "a bad value in %s.%s", schema_tables[table].name,
                                  bad->column);
        if (!visit(&stored, context, error))
            return false;
    }
    return status == SQLITE_DONE || fail_as_sqlite(reader, error);
}

bool reader_visit(struct reader *reader, enum table_id table, int64_t first, int64_t last,
                  row_visitor *visit, void *context, GError **error)
{
    sqlite3_bind_int64(reader->selects[table], 1, first);
    sqlite3_bind_int64(reader->selects[table], 2, last);
    bool done = visit_rows(reader, table, visit, context, error);
    sqlite3_reset(reader->selects[table]);
    return done;
}

static bool keep_row(const struct stored_row *stored, void *context, G_GNUC_UNUSED GError **error)
{
    *(struct stored_row *)context = *stored;
    return true;
}

bool reader_get(struct reader *reader, enum table_id table, int64_t id, struct row *row,
                GError **error)
{
    struct stored_row found = {.since = ~id};
    if (!reader_visit(reader, table, id, id, keep_row, &found, error))
        return false;
    *row = found.row;
    return found.since == id ||
           reader_damaged(reader, error, "a row of %s is missing", schema_tables[table].name);
}
