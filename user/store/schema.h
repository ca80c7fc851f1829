/* The tables of a recording, and the field of a snapshot that each column holds. To record a new
 * field, add its line to schema.c and to docs/recordings.md. */
#pragma once

#include "snapshot/scope_snapshot.h"

#include <stddef.h>

#define RECORDING_APPLICATION_ID 0x6e6d7462 /* "nmtb" */
#define RECORDING_VERSION 2

/* The `until` of a row that still holds. A number, since a row that shrinks stays in its page. */
#define UNTIL_OPEN 2147483647

/* One row of any table: its place, and a shallow copy of what it describes. */
struct row {
    uint64_t serial;            /* of its process */
    uint32_t position;          /* in its list */
    uint32_t category_position; /* of a detail's category */
    uint32_t stack_id, module_id;
    uint64_t running_rss; /* of a snapshot's processes that have not exited */
    double rate_error;    /* of a process: see rates.h */
    bool complete;        /* of a stack */
    bool leading;         /* of a rate: see rates.h */
    const char *text;
    union {
        struct snapshot snapshot;
        struct process_snapshot process;
        struct category category;
        struct category_detail detail;
        struct site site;
        struct map_entry entry;
        struct frame frame;
        struct scope_snapshot scope;
        struct watched_process watched;
        struct cgroup_snapshot cgroup;
    };
};

enum field_type {
    FIELD_BOOL,
    FIELD_INT32,
    FIELD_UINT32,
    FIELD_INT64, /* signed or not: SQLite keeps the bits */
    FIELD_REAL,
    FIELD_TEXT,
    FIELD_ENUM, /* kept by name, so that its numbers are free to change */
};

struct field {
    const char *column;  /* NULL ends a list */
    size_t offset, size; /* in struct row */
    enum field_type type;
    bool nullable;
    const char *const *names; /* of an enum's values; NULL ends them */
    int added;                /* the version that brought it; it is 0 or NULL in older files */
};

enum table_id {
    /* A row of these has an `id`, and is written once. */
    TABLE_SNAPSHOTS,
    TABLE_MODULES,
    TABLE_FRAMES,
    TABLE_STACKS,
    /* A row of these holds from snapshot `since` to just before snapshot `until`. */
    TABLE_PROCESSES,
    TABLE_ALLOCATORS,
    TABLE_NOTES,
    TABLE_CATEGORIES,
    TABLE_DETAILS,
    TABLE_SITES, /* a site is in four parts, since each changes at its own pace */
    TABLE_FIGURES,
    TABLE_VERDICTS,
    TABLE_RATES,
    TABLE_MAP,
    /* These belong to no process. */
    TABLE_SCOPES,
    TABLE_WATCHED,
    TABLE_CGROUPS,
    TABLE_COUNT,
};

struct table {
    const char *name;
    const struct field *fields;
    const char *order; /* in which its rows are read */
};

extern const struct table schema_tables[TABLE_COUNT];

static inline bool table_has_spans(enum table_id table)
{
    return table >= TABLE_PROCESSES;
}

/* Each returns a new statement. The columns are `id`, or `since` and `until`, then the fields. */
char *schema_create(enum table_id table);
char *schema_insert(enum table_id table); /* binds ?1 to id or since, then the fields */
char *schema_select(enum table_id table, int version, const char *condition);
