#include "store/load.h"

#include "analysis/rank.h"
#include "base/units.h"
#include "store/rates.h"
#include "store/stacks.h"

#include <string.h>

struct load {
    struct reader *reader;
    const uint32_t *ids;
    struct snapshot *const *snapshots;
    guint count;
    GHashTable **processes; /* for each snapshot: serial -> struct process_snapshot */
    struct stacks *stacks;
    GHashTable *leading; /* of site_key() */
    int64_t sites_without_figures;
    enum table_id table; /* that is being read */
};

/* Adds a row, whose strings the process owns by now, to that process. */
typedef bool row_adder(struct load *load, struct process_snapshot *process, struct row *row,
                       GError **error);

static bool add_process(G_GNUC_UNUSED struct load *load, struct process_snapshot *process,
                        struct row *row, G_GNUC_UNUSED GError **error)
{
    /* Field by field, so that the process keeps the arrays that it was made with. */
    struct row whole = {.process = *process};
    row_copy_fields(&whole, row, TABLE_PROCESSES);
    *process = whole.process;
    if (row->rate_error > 0)
        process_snapshot_note(process,
                              "Growth rates of sites far down the list are as last recorded, "
                              "within %s.",
                              units_rate(row->rate_error).text);
    return true;
}

static bool add_text(struct load *load, struct process_snapshot *process, struct row *row,
                     G_GNUC_UNUSED GError **error)
{
    g_ptr_array_add(load->table == TABLE_NOTES ? process->notes : process->allocators,
                    (char *)row->text);
    return true;
}

static bool add_category(G_GNUC_UNUSED struct load *load, struct process_snapshot *process,
                         struct row *row, G_GNUC_UNUSED GError **error)
{
    g_array_append_val(process->categories, row->category);
    return true;
}

static bool add_detail(struct load *load, struct process_snapshot *process, struct row *row,
                       GError **error)
{
    if (row->category_position >= process->categories->len)
        return reader_damaged(load->reader, error, "a detail has no category");
    struct category *category =
        &g_array_index(process->categories, struct category, row->category_position);
    if (!category->details)
        category->details = g_array_new(FALSE, TRUE, sizeof row->detail);
    g_array_append_val(category->details, row->detail);
    return true;
}

static bool add_site(struct load *load, struct process_snapshot *process, struct row *row,
                     GError **error)
{
    load->sites_without_figures++;
    row->site.backtrace = stacks_get(load->stacks, row->stack_id, error);
    if (row->site.backtrace)
        g_array_append_val(process->sites, row->site);
    return row->site.backtrace != NULL;
}

static int by_id(const void *left, const void *right)
{
    uint32_t a = ((const struct site *)left)->id, b = ((const struct site *)right)->id;
    return (a > b) - (a < b);
}

static void *site_key(const struct process_snapshot *process, const struct site *site)
{
    return GSIZE_TO_POINTER(process->serial << 32 | site->id);
}

static bool add_to_site(struct load *load, struct process_snapshot *process, struct row *row,
                        GError **error)
{
    guint index;
    if (!g_array_binary_search(process->sites, &row->site, by_id, &index))
        return reader_damaged(load->reader, error, "a row of %s has no site",
                              schema_tables[load->table].name);
    struct site *site = &g_array_index(process->sites, struct site, index);
    struct row whole = {.site = *site};
    row_copy_fields(&whole, row, load->table);
    *site = whole.site;
    load->sites_without_figures -= load->table == TABLE_FIGURES;
    if (row->leading)
        g_hash_table_add(load->leading, site_key(process, &row->site));
    return true;
}

static bool add_entry(G_GNUC_UNUSED struct load *load, struct process_snapshot *process,
                      struct row *row, G_GNUC_UNUSED GError **error)
{
    g_array_append_val(process->map, row->entry);
    return true;
}

static row_adder *const adders[TABLE_COUNT] = {
    [TABLE_PROCESSES] = add_process,   [TABLE_ALLOCATORS] = add_text,  [TABLE_NOTES] = add_text,
    [TABLE_CATEGORIES] = add_category, [TABLE_DETAILS] = add_detail,   [TABLE_SITES] = add_site,
    [TABLE_FIGURES] = add_to_site,     [TABLE_VERDICTS] = add_to_site, [TABLE_RATES] = add_to_site,
    [TABLE_MAP] = add_entry,
};

static struct process_snapshot *process_of(struct load *load, guint index, uint64_t serial,
                                           GError **error)
{
    struct process_snapshot *process = g_hash_table_lookup(load->processes[index], &serial);
    if ((process == NULL) != (load->table == TABLE_PROCESSES)) {
        reader_damaged(load->reader, error, "a process is %s", process ? "there twice" : "missing");
        return NULL;
    }
    if (!process) {
        process = process_snapshot_new();
        process->serial = serial;
        g_ptr_array_add(load->snapshots[index]->processes, process);
        g_hash_table_insert(load->processes[index], &process->serial, process);
    }
    return process;
}

static guint first_index_from(const struct load *load, int64_t id)
{
    guint low = 0, high = load->count;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (load->ids[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_to_scope(struct load *load, struct snapshot *snapshot, struct row row,
                         GError **error)
{
    if ((snapshot->scope == NULL) != (load->table == TABLE_SCOPES))
        return reader_damaged(load->reader, error, "a scope is %s",
                              snapshot->scope ? "there twice" : "missing");
    if (!snapshot->scope)
        snapshot->scope = scope_snapshot_new();
    struct scope_snapshot *scope = snapshot->scope;
    row_move_strings(&row, load->table, scope->strings);
    if (load->table == TABLE_WATCHED) {
        g_array_append_val(scope->watched, row.watched);
    } else if (load->table == TABLE_CGROUPS) {
        g_array_append_val(scope->cgroups, row.cgroup);
    } else {
        struct row whole = {.scope = *scope};
        row_copy_fields(&whole, &row, TABLE_SCOPES);
        *scope = whole.scope;
    }
    return true;
}

static bool add_row(const struct stored_row *stored, void *context, GError **error)
{
    struct load *load = context;
    /* Outlines leave these tables out, so there is one snapshot. */
    if (load->table >= TABLE_SCOPES)
        return add_to_scope(load, load->snapshots[0], stored->row, error);
    for (guint i = first_index_from(load, stored->since);
         i < load->count && load->ids[i] < stored->until; i++) {
        struct process_snapshot *process = process_of(load, i, stored->row.serial, error);
        if (!process)
            return false;
        struct row row = stored->row;
        row_move_strings(&row, load->table, process->strings);
        if (!adders[load->table](load, process, &row, error))
            return false;
    }
    return true;
}

/* Ends at TABLE_COUNT. */
static bool load_tables(struct load *load, const enum table_id *tables, GError **error)
{
    load->stacks = stacks_new(load->reader);
    load->processes = g_new(GHashTable *, load->count);
    for (guint i = 0; i < load->count; i++)
        load->processes[i] = g_hash_table_new(g_int64_hash, g_int64_equal);

    bool done = true;
    reader_lock(load->reader);
    for (; done && *tables != TABLE_COUNT; tables++) {
        load->table = *tables;
        done = reader_visit(load->reader, load->table, load->ids[0], load->ids[load->count - 1],
                            add_row, load, error);
    }
    reader_unlock(load->reader);

    for (guint i = 0; i < load->count; i++)
        g_hash_table_unref(load->processes[i]);
    g_free(load->processes);
    stacks_free(load->stacks);
    return done;
}

static void restore_order(struct process_snapshot *process, GHashTable *leading)
{
    rank_sites(process);
    struct site *sites = (struct site *)process->sites->data;
    for (guint i = 0, placed = 0; i < process->sites->len && placed < RATES_LEADING; i++) {
        struct site site = sites[i];
        if (!g_hash_table_contains(leading, site_key(process, &site)))
            continue;
        memmove(sites + placed + 1, sites + placed, (i - placed) * sizeof site);
        sites[placed++] = site;
    }
}

bool load_snapshot(struct reader *reader, uint32_t id, struct snapshot *snapshot, GError **error)
{
    static const enum table_id tables[] = {
        TABLE_PROCESSES, TABLE_ALLOCATORS, TABLE_NOTES,    TABLE_CATEGORIES, TABLE_DETAILS,
        TABLE_SITES,     TABLE_FIGURES,    TABLE_VERDICTS, TABLE_RATES,      TABLE_MAP,
        TABLE_SCOPES,    TABLE_WATCHED,    TABLE_CGROUPS,  TABLE_COUNT,
    };
    g_autoptr(GHashTable) leading = g_hash_table_new(NULL, NULL);
    struct load load = {
        .reader = reader, .ids = &id, .snapshots = &snapshot, .count = 1, .leading = leading};
    if (!load_tables(&load, tables, error))
        return false;
    if (load.sites_without_figures != 0)
        return reader_damaged(reader, error, "its sites and their figures do not match");
    for (guint i = 0; i < snapshot->processes->len; i++)
        restore_order(snapshot->processes->pdata[i], leading);
    if (snapshot->scope)
        scope_snapshot_rank(snapshot->scope);
    return true;
}

bool load_outlines(struct reader *reader, const uint32_t *ids, struct snapshot *const *snapshots,
                   guint count, GError **error)
{
    static const enum table_id tables[] = {TABLE_PROCESSES, TABLE_CATEGORIES, TABLE_COUNT};
    struct load load = {.reader = reader, .ids = ids, .snapshots = snapshots, .count = count};
    return count == 0 || load_tables(&load, tables, error);
}
