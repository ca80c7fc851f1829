#include "report/json_values.h"
#include "snapshot/naming.h"
#include "snapshot/scope_snapshot.h"

static json_t *watched_object(const struct watched_process *row)
{
    json_t *object = json_object();
    set(object, "pid", json_integer(row->pid));
    set(object, "inner_pid", json_integer(row->inner_pid));
    set(object, "name", string(row->name));
    set(object, "cgroup", string(row->cgroup));
    set(object, "container", string(row->container));
    set(object, "first_seen_unix_time_ms", json_integer(row->first_seen_ms));
    set(object, "rss_bytes", number(row->rss_bytes));
    set(object, "rss_change_bytes", json_integer(row->rss_change));
    set(object, "verdict", json_string(verdict_name(row->verdict)));
    set(object, "growth_bytes_per_second", fraction(row->growth_bytes_per_second));
    set(object, "level", string(row->traced ? level_name(row->level) : NULL));
    set(object, "refusal", string(row->refusal));
    return object;
}

static json_t *cgroup_object(const struct cgroup_snapshot *group)
{
    const struct cgroup_account *account = &group->account;
    const struct cgroup_memory *tightest = &account->tightest;
    json_t *object = json_object();
    set(object, "path", string(group->path));
    set(object, "container", string(group->container));
    set(object, "charged_bytes", number(account->total));
    set(object, "anonymous_bytes", number(account->anonymous));
    set(object, "page_cache_bytes", number(account->page_cache));
    set(object, "shared_bytes", number(account->shared));
    set(object, "kernel_bytes", number(account->kernel));
    set(object, "limit_bytes", number_or_null(account->limit));
    set(object, "room_bytes",
        tightest->limit ? number(tightest->limit - tightest->charged) : json_null());
    set(object, "oom_kills", number(account->oom_kills));
    set(object, "processes", number(group->processes));
    set(object, "rss_bytes", number(group->rss_bytes));
    return object;
}

json_t *json_scope_object(const struct scope_snapshot *scope)
{
    json_t *object = json_object(), *cgroups = json_array(), *watched = json_array();
    set(object, "title", string(scope->title));
    set(object, "gone", json_boolean(scope->gone));
    for (guint i = 0; i < scope->cgroups->len; i++)
        json_array_append_new(
            cgroups, cgroup_object(&g_array_index(scope->cgroups, struct cgroup_snapshot, i)));
    set(object, "cgroups", cgroups);
    for (guint i = 0; i < scope->watched->len; i++)
        json_array_append_new(
            watched, watched_object(&g_array_index(scope->watched, struct watched_process, i)));
    set(object, "watched", watched);
    return object;
}
