#include "store/recorder.h"

#include "base/error.h"
#include "base/units.h"
#include "report/file.h"
#include "store/rates.h"
#include "store/writer.h"

#include <unistd.h>

struct recorder {
    char *path, *real_path;
    struct writer *writer;
    uint32_t count;
    struct snapshot *last;
    GHashTable *rates;     /* serial -> struct rates, for the processes of the last snapshot */
    GHashTable *stack_ids; /* struct backtrace -> id, for those of the last snapshot */
};

/* One snapshot on its way into the file. What it does not take over from the last is dropped. */
struct pass {
    struct recorder *recorder;
    struct writer *writer;
    GHashTable *rates, *stack_ids;
    bool exact;
};

static GHashTable *rates_table_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)rates_free);
}

static GHashTable *stack_ids_new(void)
{
    return g_hash_table_new_full(NULL, NULL, (GDestroyNotify)backtrace_unref, NULL);
}

static uint32_t intern_stack(struct writer *writer, const struct backtrace *backtrace)
{
    g_autoptr(GString) ids = g_string_new("[");
    for (uint32_t i = 0; i < backtrace->depth; i++) {
        struct row row = {.frame = *backtrace->frames[i]};
        row.module_id = writer_intern(writer, TABLE_MODULES, &row);
        g_string_append_printf(ids, "%s%u", i ? "," : "",
                               writer_intern(writer, TABLE_FRAMES, &row));
    }
    g_string_append_c(ids, ']');
    return writer_intern(writer, TABLE_STACKS,
                         &(struct row){.complete = backtrace->complete, .text = ids->str});
}

static uint32_t stack_id(struct pass *pass, struct backtrace *backtrace)
{
    void *id = g_hash_table_lookup(pass->recorder->stack_ids, backtrace);
    if (!id)
        id = GUINT_TO_POINTER(intern_stack(pass->writer, backtrace));
    g_hash_table_insert(pass->stack_ids, backtrace_ref(backtrace), id);
    return GPOINTER_TO_UINT(id);
}

static struct rates *rates_of(struct pass *pass, uint64_t serial)
{
    void *key, *rates;
    if (!g_hash_table_steal_extended(pass->recorder->rates, &serial, &key, &rates)) {
        key = g_memdup2(&serial, sizeof serial);
        rates = rates_new();
    }
    g_hash_table_insert(pass->rates, key, rates);
    return rates;
}

static void offer_sites(struct pass *pass, struct row *row, const GArray *sites,
                        const struct rates *rates)
{
    for (guint i = 0; i < sites->len; i++) {
        row->site = g_array_index(sites, struct site, i);
        row->stack_id = stack_id(pass, row->site.backtrace);
        writer_offer(pass->writer, TABLE_SITES, row);
        writer_offer(pass->writer, TABLE_FIGURES, row);
        if (row->site.verdict != VERDICT_UNKNOWN)
            writer_offer(pass->writer, TABLE_VERDICTS, row);
        row->site.growth_bytes_per_second = rates_get(rates, row->site.id);
        row->leading = i < RATES_LEADING && row->site.verdict == VERDICT_GROWING;
        if (row->leading || row->site.growth_bytes_per_second != 0)
            writer_offer(pass->writer, TABLE_RATES, row);
    }
}

static void offer_categories(struct writer *writer, struct row *row, const GArray *categories)
{
    for (guint i = 0; i < categories->len; i++) {
        row->position = row->category_position = i;
        row->category = g_array_index(categories, struct category, i);
        writer_offer(writer, TABLE_CATEGORIES, row);
        const GArray *details = row->category.details;
        for (row->position = 0; details && row->position < details->len; row->position++) {
            row->detail = g_array_index(details, struct category_detail, row->position);
            writer_offer(writer, TABLE_DETAILS, row);
        }
    }
}

static void offer_texts(struct writer *writer, struct row *row, enum table_id table,
                        const GPtrArray *texts)
{
    for (row->position = 0; row->position < texts->len; row->position++) {
        row->text = texts->pdata[row->position];
        writer_offer(writer, table, row);
    }
}

static void offer_process(struct pass *pass, const struct process_snapshot *process, guint position)
{
    struct rates *rates = rates_of(pass, process->serial);
    struct row row = {.serial = process->serial, .position = position, .process = *process};
    row.rate_error = rates_update(rates, process->sites, pass->exact);
    writer_offer(pass->writer, TABLE_PROCESSES, &row);
    offer_texts(pass->writer, &row, TABLE_ALLOCATORS, process->allocators);
    offer_texts(pass->writer, &row, TABLE_NOTES, process->notes);
    offer_categories(pass->writer, &row, process->categories);
    offer_sites(pass, &row, process->sites, rates);
    for (guint i = 0; i < process->map->len; i++) {
        row.entry = g_array_index(process->map, struct map_entry, i);
        writer_offer(pass->writer, TABLE_MAP, &row);
    }
}

static void offer_scope(struct writer *writer, const struct scope_snapshot *scope)
{
    struct row row = {.scope = *scope};
    writer_offer(writer, TABLE_SCOPES, &row);
    for (guint i = 0; i < scope->watched->len; i++) {
        row.watched = g_array_index(scope->watched, struct watched_process, i);
        writer_offer(writer, TABLE_WATCHED, &row);
    }
    for (row.position = 0; row.position < scope->cgroups->len; row.position++) {
        row.cgroup = g_array_index(scope->cgroups, struct cgroup_snapshot, row.position);
        writer_offer(writer, TABLE_CGROUPS, &row);
    }
}

static bool commit_processes(struct recorder *recorder, const struct snapshot *snapshot, bool exact,
                             GError **error)
{
    struct pass pass = {recorder, recorder->writer, rates_table_new(), stack_ids_new(), exact};
    for (guint i = 0; i < snapshot->processes->len; i++)
        offer_process(&pass, snapshot->processes->pdata[i], i);
    if (snapshot->scope)
        offer_scope(recorder->writer, snapshot->scope);
    g_hash_table_unref(recorder->rates);
    g_hash_table_unref(recorder->stack_ids);
    recorder->rates = pass.rates;
    recorder->stack_ids = pass.stack_ids;
    if (writer_commit(recorder->writer, error))
        return true;
    g_hash_table_remove_all(recorder->stack_ids);
    return false;
}

bool recorder_add(struct recorder *recorder, struct snapshot *snapshot, GError **error)
{
    struct row row = {.snapshot = *snapshot};
    for (guint i = 0; i < snapshot->processes->len; i++) {
        const struct process_snapshot *process = snapshot->processes->pdata[i];
        row.running_rss += process->exited ? 0 : process->rss_bytes;
    }
    writer_begin(recorder->writer, recorder->count + 1);
    writer_add_snapshot(recorder->writer, &row);
    g_autoptr(GError) cause = NULL;
    if (!commit_processes(recorder, snapshot, false, &cause))
        return fail(error, "cannot add to the recording %s: %s; it keeps its first %s",
                    recorder->path, cause->message,
                    units_count_of(recorder->count, "snapshot").text);
    recorder->count++;
    snapshot_ref(snapshot);
    g_clear_pointer(&recorder->last, snapshot_unref);
    recorder->last = snapshot;
    return true;
}

/* SQLite wants a name: this one has no symbolic link in it, and SQLite will follow none. */
static char *create_file(const char *pattern, GError **error)
{
    int fd = report_file_create(pattern, error);
    if (fd < 0)
        return NULL;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    char *path = g_file_read_link(link, error);
    close(fd);
    return path;
}

struct recorder *recorder_open(const char *path, GError **error)
{
    g_autofree char *real_path = create_file(path, error);
    if (!real_path)
        return NULL;
    struct writer *writer = writer_open(real_path, error);
    if (!writer) {
        unlink(real_path);
        g_prefix_error(error, "cannot start the recording %s: ", path);
        return NULL;
    }
    struct recorder *recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){
        .path = g_strdup(path),
        .real_path = g_steal_pointer(&real_path),
        .writer = writer,
        .rates = rates_table_new(),
        .stack_ids = stack_ids_new(),
    };
    return recorder;
}

void recorder_close(struct recorder *recorder)
{
    if (recorder->last) {
        /* If this fails, the snapshot stays as it was first recorded, with its stated error. */
        writer_begin(recorder->writer, recorder->count);
        commit_processes(recorder, recorder->last, true, NULL);
        snapshot_unref(recorder->last);
    }
    writer_close(recorder->writer);
    if (recorder->count == 0)
        unlink(recorder->real_path);
    g_hash_table_unref(recorder->rates);
    g_hash_table_unref(recorder->stack_ids);
    g_free(recorder->path);
    g_free(recorder->real_path);
    g_free(recorder);
}
