#include "store/row.h"

#include <math.h>
#include <string.h>

#define MEMBER(type, row, field) (*(type *)((char *)(row) + (field)->offset))

/* Any real number that is read can be converted to an integer. */
#define REAL_LIMIT 1e15

static int64_t integer_of(const struct row *row, const struct field *field)
{
    switch (field->type) {
    case FIELD_BOOL:
        return MEMBER(const bool, row, field);
    case FIELD_INT32:
        return MEMBER(const int32_t, row, field);
    case FIELD_UINT32:
    case FIELD_ENUM:
        return MEMBER(const uint32_t, row, field);
    default:
        return MEMBER(const int64_t, row, field);
    }
}

GBytes *row_identity(const struct row *row, enum table_id table)
{
    GString *bytes = g_string_sized_new(256);
    for (const struct field *field = schema_tables[table].fields; field->column; field++) {
        if (field->type == FIELD_TEXT) {
            const char *text = MEMBER(const char *const, row, field);
            g_string_append_c(bytes, text ? 'T' : 'N');
            if (text)
                g_string_append_len(bytes, text, (gssize)strlen(text) + 1);
            continue;
        }
        uint64_t bits;
        if (field->type == FIELD_REAL)
            memcpy(&bits, &MEMBER(const double, row, field), sizeof bits);
        else
            bits = (uint64_t)integer_of(row, field);
        /* Most figures are small, and an identity stays in memory while its row holds. */
        for (; bits >= 0x80; bits >>= 7)
            g_string_append_c(bytes, (char)(bits | 0x80));
        g_string_append_c(bytes, (char)bits);
    }
    GBytes *identity = g_bytes_new(bytes->str, bytes->len);
    g_string_free(bytes, TRUE);
    return identity;
}

static void bind_text(sqlite3_stmt *insert, int index, const char *text, bool nullable)
{
    if (!text && !nullable)
        text = "";
    sqlite3_bind_text(insert, index, text, text ? (int)strnlen(text, ROW_TEXT_LIMIT) : 0,
                      SQLITE_STATIC);
}

void row_bind(const struct row *row, enum table_id table, sqlite3_stmt *insert)
{
    int index = 2;
    for (const struct field *field = schema_tables[table].fields; field->column; field++, index++) {
        if (field->type == FIELD_TEXT) {
            bind_text(insert, index, MEMBER(const char *const, row, field), field->nullable);
        } else if (field->type == FIELD_ENUM) {
            bind_text(insert, index, field->names[integer_of(row, field)], false);
        } else if (field->type == FIELD_REAL) {
            double real = MEMBER(const double, row, field);
            sqlite3_bind_double(insert, index,
                                isnan(real) ? 0 : CLAMP(real, -REAL_LIMIT, REAL_LIMIT));
        } else {
            sqlite3_bind_int64(insert, index, integer_of(row, field));
        }
    }
}

static bool read_integer(struct row *row, const struct field *field, int64_t value)
{
    switch (field->type) {
    case FIELD_BOOL:
        MEMBER(bool, row, field) = value != 0;
        break;
    case FIELD_INT32:
        MEMBER(int32_t, row, field) = (int32_t)value;
        break;
    case FIELD_UINT32:
        MEMBER(uint32_t, row, field) = (uint32_t)value;
        break;
    case FIELD_INT64:
        MEMBER(int64_t, row, field) = value;
        break;
    default:
        return false;
    }
    return integer_of(row, field) == value;
}

static bool read_text(struct row *row, const struct field *field, const char *text,
                      GStringChunk *strings)
{
    if (field->type == FIELD_TEXT) {
        MEMBER(const char *, row, field) = g_string_chunk_insert_const(strings, text);
        return true;
    }
    for (uint32_t value = 0; field->type == FIELD_ENUM && field->names[value]; value++) {
        if (strcmp(field->names[value], text) == 0) {
            MEMBER(uint32_t, row, field) = value;
            return true;
        }
    }
    return false;
}

static bool read_real(struct row *row, const struct field *field, double value)
{
    if (field->type != FIELD_REAL || !(fabs(value) <= REAL_LIMIT))
        return false;
    MEMBER(double, row, field) = value;
    return true;
}

static bool read_field(struct row *row, const struct field *field, sqlite3_stmt *select, int index,
                       GStringChunk *strings)
{
    switch (sqlite3_column_type(select, index)) {
    case SQLITE_INTEGER:
        return read_integer(row, field, sqlite3_column_int64(select, index));
    case SQLITE_FLOAT:
        return read_real(row, field, sqlite3_column_double(select, index));
    case SQLITE_TEXT:
        return sqlite3_column_bytes(select, index) <= ROW_TEXT_LIMIT &&
               read_text(row, field, (const char *)sqlite3_column_text(select, index), strings);
    case SQLITE_NULL:
        if (field->nullable)
            MEMBER(const char *, row, field) = NULL;
        return field->nullable;
    default:
        return false;
    }
}

const struct field *row_read(struct row *row, enum table_id table, sqlite3_stmt *select,
                             GStringChunk *strings)
{
    int index = 2;
    for (const struct field *field = schema_tables[table].fields; field->column; field++, index++)
        if (!read_field(row, field, select, index, strings))
            return field;
    return NULL;
}

void row_copy_fields(struct row *to, const struct row *from, enum table_id table)
{
    for (const struct field *field = schema_tables[table].fields; field->column; field++)
        memcpy((char *)to + field->offset, (const char *)from + field->offset, field->size);
}

void row_move_strings(struct row *row, enum table_id table, GStringChunk *strings)
{
    for (const struct field *field = schema_tables[table].fields; field->column; field++)
        if (field->type == FIELD_TEXT && MEMBER(const char *, row, field))
            read_text(row, field, MEMBER(const char *, row, field), strings);
}
