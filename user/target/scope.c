#include "target/scope.h"

#include "base/error.h"
#include "base/units.h"
#include "target/cgroup.h"
#include "target/cgroup_tree.h"
#include "target/container.h"
#include "target/target.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* A new process soon changes its user and its cgroup. Later that is rare, and so are our checks. */
#define YOUNG_MS 2000
#define SCANS_PER_IDENTITY 32

/* Any process that the scope holds, whether the filters let it be a member or not. */
struct entry {
    struct member member;
    bool identified;
    uint64_t listed_at, member_at; /* the last scan that found it so */
};

struct scope {
    const struct scope_request *request;
    void (*on_leave)(struct member *member, void *context);
    void *context;
    char *title, *directory;
    bool gone;
    uint64_t scans;
    GHashTable *entries; /* by pid */
    GPtrArray *members;
};

static bool check_own_proc(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return (self && g_ascii_strtoll(self, NULL, 10) == getpid()) ||
           fail(error, "/proc belongs to another pid namespace; mount this one's, as "
                       "`unshare --mount-proc` does");
}

static bool find_group(struct scope *scope, GError **error)
{
    const char *name = scope->request->name;
    bool is_container = scope->request->kind == SCOPE_CONTAINER;
    g_auto(GStrv) trees = cgroup_trees();
    scope->directory =
        (is_container ? cgroup_tree_find_container : cgroup_tree_find)(trees, name, error);
    if (!scope->directory)
        return false;
    g_autofree char *id = container_id_in_path(scope->directory);
    scope->title = is_container ? g_strdup_printf("container %.*s", CONTAINER_SHORT_ID_LENGTH, id)
                                : g_strdup_printf("cgroup %s", name);
    return true;
}

static bool find_bounds(struct scope *scope, GError **error)
{
    enum scope_kind kind = scope->request->kind;
    bool on_host = !own_pid_namespace();
    if (kind == SCOPE_CGROUP || kind == SCOPE_CONTAINER)
        return find_group(scope, error);
    if (kind == SCOPE_SIDECAR && on_host)
        return fail(error, "--sidecar would trace the whole host, since this is the host's pid "
                           "namespace; share the application's instead, or use --all");
    scope->title = g_strdup(on_host ? "this host" : "this pid namespace");
    return true;
}

static void entry_free(void *data)
{
    struct entry *entry = data;
    identity_clear(&entry->member.identity);
    g_free(entry);
}

struct scope *scope_open(const struct scope_request *request,
                         void (*on_leave)(struct member *member, void *context), void *context,
                         GError **error)
{
    struct scope *scope = g_new(struct scope, 1);
    *scope = (struct scope){
        .request = request,
        .on_leave = on_leave,
        .context = context,
        .entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free),
        .members = g_ptr_array_new(),
    };
    if (!check_own_proc(error) || !find_bounds(scope, error))
        g_clear_pointer(&scope, scope_free);
    return scope;
}

static void leave(struct scope *scope, struct entry *entry)
{
    if (entry->member.data)
        scope->on_leave(&entry->member, scope->context);
    entry->member.data = NULL;
    entry->member_at = 0;
}

void scope_free(struct scope *scope)
{
    for (guint i = 0; i < scope->members->len; i++)
        leave(scope, scope->members->pdata[i]);
    g_ptr_array_unref(scope->members);
    g_hash_table_unref(scope->entries);
    g_free(scope->title);
    g_free(scope->directory);
    g_free(scope);
}

static bool fits_name(const GPtrArray *patterns, const char *name)
{
    for (guint i = 0; i < patterns->len; i++) {
        /* The kernel keeps only the start of a long name. */
        if (g_pattern_match_simple(patterns->pdata[i], name) ||
            !strncmp(patterns->pdata[i], name, PROCESS_NAME_SIZE - 1))
            return true;
    }
    return !patterns->len;
}

static bool fits_user(const GArray *uids, uid_t uid)
{
    for (guint i = 0; i < uids->len; i++) {
        if (g_array_index(uids, uid_t, i) == uid)
            return true;
    }
    return !uids->len;
}

static bool qualifies(const struct scope *scope, struct entry *entry)
{
    const struct scope_request *request = scope->request;
    struct member *member = &entry->member;
    if (!fits_name(request->comms, member->sighting.name))
        return false;
    if (!entry->identified || request->uids->len || member->age_ms < YOUNG_MS ||
        (scope->scans + member->pid) % SCANS_PER_IDENTITY == 0)
        entry->identified = identity_read(member->pid, &member->identity);
    return entry->identified && !member->identity.is_nmt_bpf &&
           fits_user(request->uids, member->identity.uid);
}

static void look_at(struct scope *scope, pid_t pid, uint64_t uptime_ms)
{
    struct entry *entry = g_hash_table_lookup(scope->entries, GINT_TO_POINTER(pid));
    struct sighting sighting;
    if ((entry && entry->listed_at == scope->scans) || !sighting_take(pid, &sighting))
        return;
    if (entry && entry->member.sighting.start_ms != sighting.start_ms) {
        leave(scope, entry);
        entry = NULL;
    }
    if (!entry) {
        entry = g_new0(struct entry, 1);
        entry->member.pid = pid;
        g_hash_table_insert(scope->entries, GINT_TO_POINTER(pid), entry);
    }
    entry->identified &= g_str_equal(entry->member.sighting.name, sighting.name);
    entry->member.sighting = sighting;
    entry->member.age_ms = minus_or_zero(uptime_ms, sighting.start_ms);
    entry->listed_at = scope->scans;
    if (qualifies(scope, entry))
        entry->member_at = scope->scans;
}

/* One scan may miss a process that moves between two groups, or catch one halfway through its
 * exit. So a member leaves at the second miss. */
static gboolean sort_out(void *pid G_GNUC_UNUSED, void *data, void *context)
{
    struct scope *scope = context;
    struct entry *entry = data;
    entry->member.absent = entry->member_at != scope->scans;
    if (entry->member_at && entry->member_at + 1 >= scope->scans) {
        g_ptr_array_add(scope->members, &entry->member);
        return FALSE;
    }
    leave(scope, entry);
    return entry->listed_at != scope->scans;
}

static int by_pid(const void *left, const void *right)
{
    const struct member *const *a = left, *const *b = right;
    return (*a)->pid - (*b)->pid;
}

unsigned scope_scan(struct scope *scope)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    unsigned groups = 0;
    if (scope->directory)
        groups = cgroup_tree_list(scope->directory, pids);
    else
        sighting_list_all(pids);
    scope->gone = scope->directory && !groups;

    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    scope->scans++;
    for (guint i = 0; i < pids->len; i++)
        look_at(scope, g_array_index(pids, pid_t, i),
                uptime.tv_sec * 1000 + uptime.tv_nsec / 1000000);
    g_ptr_array_set_size(scope->members, 0);
    g_hash_table_foreach_remove(scope->entries, sort_out, scope);
    g_ptr_array_sort(scope->members, by_pid);
    return pids->len + groups;
}

const GPtrArray *scope_members(const struct scope *scope)
{
    return scope->members;
}

const char *scope_title(const struct scope *scope)
{
    return scope->title;
}

const char *scope_directory(const struct scope *scope)
{
    return scope->directory;
}

bool scope_is_gone(const struct scope *scope)
{
    return scope->gone;
}
