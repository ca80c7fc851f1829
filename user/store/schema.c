#include "store/schema.h"

/* clang-format off */
#define TYPE_OF(member) _Generic(((struct row *)NULL)->member,             \
    bool: FIELD_BOOL, int32_t: FIELD_INT32, uint32_t: FIELD_UINT32,        \
    int64_t: FIELD_INT64, uint64_t: FIELD_INT64, double: FIELD_REAL, const char *: FIELD_TEXT)
#define AT(name, member) .column = (name), .offset = offsetof(struct row, member), \
    .size = sizeof(((struct row *)NULL)->member)
#define FIELD(name, member, ...) {AT(name, member), .type = TYPE_OF(member), __VA_ARGS__}
#define OPTIONAL(name, member) FIELD(name, member, .nullable = true)
#define ENUM(name, member, list) {AT(name, member), .type = FIELD_ENUM, .names = (list)}
#define END {.column = NULL}
/* clang-format on */

static const char *const levels[] = {
    [LEVEL_MINIMAL] = "minimal",
    [LEVEL_SUMMARY] = "summary",
    [LEVEL_DETAIL] = "detail",
    NULL,
};
static const char *const site_kinds[] = {
    [SITE_MALLOC] = "malloc",
    [SITE_MMAP] = "mmap",
    [SITE_PAGES] = "pages",
    [SITE_KERNEL] = "kernel",
    NULL,
};
static const char *const verdicts[] = {
    [VERDICT_UNKNOWN] = "unknown",
    [VERDICT_STEADY] = "steady",
    [VERDICT_GROWING] = "growing",
    NULL,
};
static const char *const frame_kinds[] = {
    [FRAME_NATIVE] = "native",
    [FRAME_KERNEL] = "kernel",
    [FRAME_JIT] = "jit",
    [FRAME_JAVA] = "java",
    NULL,
};

static const struct field snapshot_fields[] = {
    FIELD("elapsed_seconds", snapshot.elapsed_seconds),
    FIELD("unix_time_ms", snapshot.unix_time_ms),
    FIELD("rss_bytes", running_rss),
    FIELD("tracer_rss_bytes", snapshot.tracer_rss_bytes),
    END,
};

static const struct field module_fields[] = {
    OPTIONAL("name", frame.module),
    OPTIONAL("path", frame.module_path),
    OPTIONAL("build_id", frame.build_id),
    END,
};

static const struct field frame_fields[] = {
    ENUM("kind", frame.kind, frame_kinds),
    OPTIONAL("function", frame.function),
    FIELD("module", module_id),
    FIELD("address", frame.address),
    OPTIONAL("file", frame.file),
    FIELD("line", frame.line),
    FIELD("inlined", frame.inlined),
    END,
};

static const struct field stack_fields[] = {
    FIELD("complete", complete),
    FIELD("frames", text),
    END,
};

#define COMMON_SIZE(i)                                           \
    FIELD("common_size_" #i, process.heap.common_sizes[i].size), \
        FIELD("common_count_" #i, process.heap.common_sizes[i].count)
G_STATIC_ASSERT(COMMON_SIZES == 5);

static const struct field process_fields[] = {
    FIELD("process", serial),
    FIELD("position", position),
    FIELD("pid", process.pid),
    FIELD("inner_pid", process.inner_pid),
    OPTIONAL("name", process.name),
    OPTIONAL("container", process.container),
    OPTIONAL("runtime", process.runtime),
    ENUM("level", process.level, levels),
    FIELD("exited", process.exited),
    FIELD("oom_killed", process.oom_killed),
    FIELD("from_start", process.from_start),
    FIELD("watched_seconds", process.watched_seconds),
    FIELD("overhead_percent", process.overhead_percent),
    FIELD("sample_bytes", process.sample_bytes, .added = 2),
    FIELD("rss_bytes", process.rss_bytes),
    FIELD("swap_bytes", process.swap_bytes),
    FIELD("rss_change", process.rss_change),
    FIELD("memory_limit", process.memory_limit),
    FIELD("memory_charged", process.memory_charged),
    FIELD("threads", process.threads),
    OPTIONAL("conclusion", process.conclusion),
    FIELD("rate_error", rate_error),
    FIELD("heap_walked", process.heap.walked),
    FIELD("arenas", process.heap.arenas),
    FIELD("free_bytes", process.heap.free_bytes),
    FIELD("free_resident", process.heap.free_resident),
    FIELD("trimmable", process.heap.trimmable),
    FIELD("untraced_bytes", process.heap.untraced_bytes),
    FIELD("untraced_count", process.heap.untraced_count),
    COMMON_SIZE(0),
    COMMON_SIZE(1),
    COMMON_SIZE(2),
    COMMON_SIZE(3),
    COMMON_SIZE(4),
    FIELD("events", process.statistics.events),
    FIELD("lost_events", process.statistics.lost_events),
    FIELD("unknown_frees", process.statistics.unknown_frees),
    FIELD("missed_frees", process.statistics.missed_frees),
    FIELD("stacks_walked", process.statistics.stacks_walked),
    FIELD("stacks_missed", process.statistics.stacks_missed),
    FIELD("stacks_dropped", process.statistics.stacks_dropped),
    FIELD("rules", process.statistics.rules),
    FIELD("blocks", process.statistics.blocks),
    FIELD("block_slots", process.statistics.block_slots),
    FIELD("ledger_bytes", process.statistics.ledger_bytes),
    END,
};

static const struct field text_fields[] = {
    FIELD("process", serial),
    FIELD("position", position),
    FIELD("text", text),
    END,
};

static const struct field category_fields[] = {
    FIELD("process", serial),
    FIELD("position", position),
    FIELD("name", category.name),
    FIELD("reserved_bytes", category.usage.reserved),
    FIELD("committed_bytes", category.usage.committed),
    FIELD("resident_bytes", category.usage.resident),
    FIELD("swap_bytes", category.usage.swap),
    FIELD("malloc_bytes", category.malloc_bytes),
    FIELD("malloc_count", category.malloc_count),
    FIELD("malloc_variance", category.malloc_variance, .added = 2),
    FIELD("resident_change", category.resident_change),
    FIELD("estimated", category.estimated),
    FIELD("resident_estimated", category.resident_estimated),
    END,
};

static const struct field detail_fields[] = {
    FIELD("process", serial),
    FIELD("category", category_position),
    FIELD("position", position),
    FIELD("label", detail.label),
    FIELD("bytes", detail.bytes),
    FIELD("count", detail.count),
    END,
};

static const struct field site_fields[] = {
    FIELD("process", serial),
    FIELD("site", site.id),
    ENUM("kind", site.kind, site_kinds),
    FIELD("category", site.category),
    OPTIONAL("allocator", site.allocator),
    OPTIONAL("thread_name", site.thread_name),
    FIELD("tid", site.tid),
    FIELD("stack", stack_id),
    FIELD("pooled", site.pooled),
    END,
};

static const struct field figure_fields[] = {
    FIELD("process", serial),
    FIELD("site", site.id),
    FIELD("estimated", site.estimated),
    FIELD("live_bytes", site.live_bytes),
    FIELD("live_count", site.live_count),
    FIELD("total_bytes", site.total_bytes),
    FIELD("total_count", site.total_count),
    FIELD("peak_bytes", site.peak_bytes),
    FIELD("live_variance", site.live_variance, .added = 2),
    FIELD("total_variance", site.total_variance, .added = 2),
    FIELD("doubtful_bytes", site.doubtful_bytes),
    FIELD("pinned_bytes", site.pinned_bytes),
    FIELD("reserved_bytes", site.usage.reserved),
    FIELD("committed_bytes", site.usage.committed),
    FIELD("resident_bytes", site.usage.resident),
    FIELD("swap_bytes", site.usage.swap),
    FIELD("resident_change", site.resident_change),
    END,
};

static const struct field verdict_fields[] = {
    FIELD("process", serial),
    FIELD("site", site.id),
    ENUM("verdict", site.verdict, verdicts),
    END,
};

static const struct field rate_fields[] = {
    FIELD("process", serial),
    FIELD("site", site.id),
    FIELD("bytes_per_second", site.growth_bytes_per_second),
    FIELD("leading", leading),
    END,
};

static const struct field map_fields[] = {
    FIELD("process", serial),
    FIELD("start_address", entry.start),
    FIELD("end_address", entry.end),
    FIELD("protection", entry.protection),
    FIELD("shared", entry.shared),
    FIELD("no_reserve", entry.no_reserve),
    FIELD("huge_advised", entry.huge_advised),
    FIELD("huge_forbidden", entry.huge_forbidden),
    FIELD("resident_bytes", entry.resident),
    FIELD("swap_bytes", entry.swap),
    FIELD("transparent_huge", entry.transparent_huge),
    FIELD("hugetlb", entry.hugetlb),
    FIELD("page_size", entry.page_size),
    FIELD("path", entry.path),
    FIELD("category", entry.category),
    OPTIONAL("owner", entry.owner),
    FIELD("tid", entry.tid),
    FIELD("site", entry.site),
    END,
};

static const struct field scope_fields[] = {
    FIELD("title", scope.title),
    FIELD("gone", scope.gone),
    FIELD("hunting", scope.hunting),
    END,
};

static const struct field watched_fields[] = {
    FIELD("pid", watched.pid),
    FIELD("inner_pid", watched.inner_pid),
    FIELD("name", watched.name),
    OPTIONAL("cgroup", watched.cgroup),
    OPTIONAL("container", watched.container),
    FIELD("first_seen_ms", watched.first_seen_ms),
    FIELD("rss_bytes", watched.rss_bytes),
    FIELD("rss_change", watched.rss_change),
    ENUM("verdict", watched.verdict, verdicts),
    FIELD("bytes_per_second", watched.growth_bytes_per_second),
    FIELD("traced", watched.traced),
    ENUM("level", watched.level, levels),
    OPTIONAL("refusal", watched.refusal),
    END,
};

static const struct field cgroup_fields[] = {
    FIELD("position", position),
    FIELD("path", cgroup.path),
    OPTIONAL("container", cgroup.container),
    FIELD("charged_bytes", cgroup.account.total),
    FIELD("anonymous_bytes", cgroup.account.anonymous),
    FIELD("page_cache_bytes", cgroup.account.page_cache),
    FIELD("shared_bytes", cgroup.account.shared),
    FIELD("kernel_bytes", cgroup.account.kernel),
    FIELD("limit_bytes", cgroup.account.limit),
    FIELD("oom_kills", cgroup.account.oom_kills),
    FIELD("memory_limit", cgroup.account.tightest.limit),
    FIELD("memory_charged", cgroup.account.tightest.charged),
    FIELD("processes", cgroup.processes),
    FIELD("rss_bytes", cgroup.rss_bytes),
    END,
};

const struct table schema_tables[TABLE_COUNT] = {
    [TABLE_SNAPSHOTS] = {"snapshots", snapshot_fields, "id"},
    [TABLE_MODULES] = {"modules", module_fields, "id"},
    [TABLE_FRAMES] = {"frames", frame_fields, "id"},
    [TABLE_STACKS] = {"stacks", stack_fields, "id"},
    [TABLE_PROCESSES] = {"processes", process_fields, "position"},
    [TABLE_ALLOCATORS] = {"allocators", text_fields, "position"},
    [TABLE_NOTES] = {"notes", text_fields, "position"},
    [TABLE_CATEGORIES] = {"categories", category_fields, "position"},
    [TABLE_DETAILS] = {"details", detail_fields, "position"},
    [TABLE_SITES] = {"sites", site_fields, "site"},
    [TABLE_FIGURES] = {"figures", figure_fields, "site"},
    [TABLE_VERDICTS] = {"verdicts", verdict_fields, "site"},
    [TABLE_RATES] = {"rates", rate_fields, "site"},
    /* An address with its top bit set is negative here. */
    [TABLE_MAP] = {"map", map_fields, "start_address < 0, start_address"},
    [TABLE_SCOPES] = {"scopes", scope_fields, "since"},
    [TABLE_WATCHED] = {"watched", watched_fields, "pid"},
    [TABLE_CGROUPS] = {"cgroups", cgroup_fields, "position"},
};

static const char *column_type(const struct field *field)
{
    if (field->type == FIELD_TEXT || field->type == FIELD_ENUM)
        return "TEXT";
    return field->type == FIELD_REAL ? "REAL" : "INTEGER";
}

char *schema_create(enum table_id table)
{
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "CREATE TABLE %s (%s", schema_tables[table].name,
                    table_has_spans(table) ? "since INTEGER, until INTEGER"
                                           : "id INTEGER PRIMARY KEY");
    for (const struct field *field = schema_tables[table].fields; field->column; field++)
        g_string_append_printf(sql, ", %s %s", field->column, column_type(field));
    return g_string_free(g_string_append_c(sql, ')'), FALSE);
}

char *schema_insert(enum table_id table)
{
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT INTO %s VALUES (?%s", schema_tables[table].name,
                    table_has_spans(table) ? ", " G_STRINGIFY(UNTIL_OPEN) : "");
    for (const struct field *field = schema_tables[table].fields; field->column; field++)
        g_string_append(sql, ", ?");
    return g_string_free(g_string_append_c(sql, ')'), FALSE);
}

char *schema_select(enum table_id table, int version, const char *condition)
{
    GString *sql = g_string_new(table_has_spans(table) ? "SELECT since, until" : "SELECT id, id");
    for (const struct field *field = schema_tables[table].fields; field->column; field++) {
        const char *missing = field->nullable ? "NULL" : field->type == FIELD_REAL ? "0.0" : "0";
        g_string_append_printf(sql, ", %s", field->added <= version ? field->column : missing);
    }
    g_string_append_printf(sql, " FROM %s WHERE %s ORDER BY %s", schema_tables[table].name,
                           condition, schema_tables[table].order);
    return g_string_free(sql, FALSE);
}
