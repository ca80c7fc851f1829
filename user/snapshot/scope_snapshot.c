#include "snapshot/scope_snapshot.h"

#include "target/container.h"

struct scope_snapshot *scope_snapshot_new(void)
{
    struct scope_snapshot *scope = g_atomic_rc_box_new0(struct scope_snapshot);
    scope->watched = g_array_new(FALSE, FALSE, sizeof(struct watched_process));
    scope->cgroups = g_array_new(FALSE, FALSE, sizeof(struct cgroup_snapshot));
    scope->strings = g_string_chunk_new(1024);
    return scope;
}

struct scope_snapshot *scope_snapshot_ref(struct scope_snapshot *scope)
{
    return g_atomic_rc_box_acquire(scope);
}

static void scope_snapshot_clear(void *data)
{
    struct scope_snapshot *scope = data;
    g_array_unref(scope->watched);
    g_array_unref(scope->cgroups);
    g_string_chunk_free(scope->strings);
}

void scope_snapshot_unref(struct scope_snapshot *scope)
{
    g_atomic_rc_box_release_full(scope, scope_snapshot_clear);
}

const char *scope_snapshot_string(struct scope_snapshot *scope, const char *text)
{
    return text ? g_string_chunk_insert_const(scope->strings, text) : NULL;
}

static void add_cgroup(struct scope_snapshot *scope, const struct cgroup *cgroup, bool holds_all)
{
    struct cgroup_snapshot group = {
        .path = scope_snapshot_string(scope, cgroup_path(cgroup)),
        .container = scope_snapshot_string(scope, cgroup_container(cgroup)),
    };
    for (guint i = 0; i < scope->cgroups->len; i++) {
        if (g_array_index(scope->cgroups, struct cgroup_snapshot, i).path == group.path)
            return;
    }
    if (!cgroup_read_account(cgroup, &group.account))
        return;
    for (guint i = 0; i < scope->watched->len; i++) {
        const struct watched_process *row =
            &g_array_index(scope->watched, struct watched_process, i);
        if (holds_all || (row->cgroup && cgroup_path_holds(group.path, row->cgroup))) {
            group.processes++;
            group.rss_bytes += row->rss_bytes;
        }
    }
    g_array_append_val(scope->cgroups, group);
}

bool scope_snapshot_add_own_cgroup(struct scope_snapshot *scope)
{
    struct cgroup *cgroup = cgroup_new();
    if (scope->directory)
        cgroup_locate_at(cgroup, scope->directory);
    add_cgroup(scope, cgroup, true);
    cgroup_free(cgroup);
    return scope->cgroups->len;
}

void scope_snapshot_add_cgroup(struct scope_snapshot *scope, const struct cgroup *cgroup)
{
    add_cgroup(scope, cgroup, false);
}

static int by_concern(const void *left, const void *right)
{
    const struct watched_process *a = left, *b = right;
    if (a->growth_bytes_per_second != b->growth_bytes_per_second)
        return a->growth_bytes_per_second < b->growth_bytes_per_second ? 1 : -1;
    if (a->traced != b->traced)
        return b->traced - a->traced;
    if (a->rss_bytes != b->rss_bytes)
        return a->rss_bytes < b->rss_bytes ? 1 : -1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

void scope_snapshot_rank(struct scope_snapshot *scope)
{
    g_array_sort(scope->watched, by_concern);
}

void scope_snapshot_merge(struct scope_snapshot *scope, const GPtrArray *processes)
{
    g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < processes->len; i++) {
        struct process_snapshot *process = processes->pdata[i];
        if (!process->exited)
            g_hash_table_insert(running, GINT_TO_POINTER(process->pid), process);
    }
    for (guint i = 0; i < scope->watched->len; i++) {
        struct watched_process *row = &g_array_index(scope->watched, struct watched_process, i);
        const struct process_snapshot *process =
            g_hash_table_lookup(running, GINT_TO_POINTER(row->pid));
        row->traced = process;
        if (!process)
            continue;
        row->level = process->level;
        row->rss_change += (int64_t)(process->rss_bytes - row->rss_bytes);
        row->rss_bytes = process->rss_bytes;
    }
    scope_snapshot_rank(scope);
}

char *cgroup_label(const char *container, const char *cgroup)
{
    if (container)
        return g_strndup(container, CONTAINER_SHORT_ID_LENGTH);
    return cgroup ? g_path_get_basename(cgroup) : g_strdup("");
}

const char *watched_state(const struct watched_process *row)
{
    if (row->traced)
        return level_name(row->level);
    return row->refusal ? "refused" : "";
}
