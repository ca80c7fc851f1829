/* A multi link holds all of a file's probes, and is quick to make and to close. A perf event per
 * probe serves on older kernels, and once the main thread is gone, which a multi link cannot be
 * made without. */

#include "probe/uprobes.h"

#include "probe/private.h"

#include <unistd.h>

#define MAX_CLOSERS 32
#define IGNORED_COOKIE UINT64_MAX

struct link {
    struct bpf_link *perf;
    int multi;
};

struct uprobes {
    struct probes *probes;
    char path[sizeof "/proc/self/fd/2147483647"];
    GArray *points;
    struct uprobe_scope scope;
    bool multi;
    GPtrArray *links;
};

static void close_link(void *data, void *unused G_GNUC_UNUSED)
{
    g_autofree struct link *link = data;
    if (link->perf)
        bpf_link__destroy(link->perf);
    else
        close(link->multi);
}

/* Each close waits for RCU grace periods, which parallel ones share. */
GThreadPool *closers_new(void)
{
    return g_thread_pool_new(close_link, NULL, MAX_CLOSERS, FALSE, NULL);
}

static struct link *link_new(struct bpf_link *perf, int multi)
{
    return perf || multi >= 0 ? g_memdup2(&(struct link){perf, multi}, sizeof(struct link)) : NULL;
}

static uint64_t cookie_of(const struct probe_point *point)
{
    uint64_t cookie;
    struct call_probe call = point->call;
    call.is_stepped = !point->emulated;
    G_STATIC_ASSERT(sizeof cookie == sizeof call);
    memcpy(&cookie, &call, sizeof cookie);
    return cookie;
}

enum purpose {
    PURPOSE_RETURNS,
    PURPOSE_CALLS,
    PURPOSE_SWEEP,
};

static struct link *link_all(const struct uprobes *uprobes, enum purpose purpose, bool *needed)
{
    g_autofree uint64_t *offsets = g_new(uint64_t, uprobes->points->len);
    g_autofree uint64_t *cookies = g_new(uint64_t, uprobes->points->len);
    uint32_t count = 0;
    for (guint i = 0; i < uprobes->points->len; i++) {
        const struct probe_point *point = &g_array_index(uprobes->points, struct probe_point, i);
        if (purpose == PURPOSE_RETURNS && !point->call.has_return_probe)
            continue;
        offsets[count] = point->file_offset;
        cookies[count++] = purpose == PURPOSE_SWEEP ? IGNORED_COOKIE : cookie_of(point);
    }
    *needed = count > 0;
    const struct probes_bpf *bpf = uprobes->probes->bpf;
    bool at_return = purpose == PURPOSE_RETURNS;
    struct multi_link_request request = {
        .program = bpf_program__fd(at_return ? bpf->progs.multi_return : bpf->progs.multi_call),
        .path = uprobes->path,
        .offsets = offsets,
        .cookies = cookies,
        .count = count,
        .pid = uprobes->scope.pid,
        .at_return = at_return,
    };
    return *needed ? link_new(NULL, multi_link_create(&request)) : NULL;
}

static struct link *link_one(const struct uprobes *uprobes, const struct probe_point *point,
                             bool at_return)
{
    const struct probes_bpf *bpf = uprobes->probes->bpf;
    LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie_of(point), .retprobe = at_return);
    return link_new(bpf_program__attach_uprobe_opts(
                        at_return ? bpf->progs.perf_return : bpf->progs.perf_call,
                        uprobes->scope.anchor, uprobes->path, point->file_offset, &options),
                    -1);
}

static bool keep(struct uprobes *uprobes, struct link *link)
{
    if (link)
        g_ptr_array_add(uprobes->links, link);
    return link;
}

/* Returns go in before entries, so that no call is seen to start and never to end. */
static bool link_points(struct uprobes *uprobes)
{
    if (uprobes->multi) {
        bool needed;
        return (keep(uprobes, link_all(uprobes, PURPOSE_RETURNS, &needed)) || !needed) &&
               keep(uprobes, link_all(uprobes, PURPOSE_CALLS, &needed));
    }
    for (guint i = 0; i < uprobes->points->len; i++) {
        const struct probe_point *point = &g_array_index(uprobes->points, struct probe_point, i);
        if ((point->call.has_return_probe && !keep(uprobes, link_one(uprobes, point, true))) ||
            !keep(uprobes, link_one(uprobes, point, false)))
            return false;
    }
    return true;
}

/* The process runs while the probes go in one by one. Whatever can free a block goes in before
 * whatever can report one, or the block would look leaked. */
static int urgency(const struct probe_point *point)
{
    switch (point->call.kind) {
    case CALL_FREE:
    case CALL_RESULT:
        return 0;
    case CALL_ALLOCATE:
    case CALL_ALLOCATE_INTO:
        return 2;
    default:
        return 1;
    }
}

static int compare_urgency(const void *a, const void *b)
{
    return urgency(a) - urgency(b);
}

struct uprobes *uprobes_attach(struct probes *probes, int file, const GArray *points,
                               struct uprobe_scope scope, GError **error)
{
    struct uprobes *uprobes = g_new0(struct uprobes, 1);
    uprobes->probes = probes;
    snprintf(uprobes->path, sizeof uprobes->path, "/proc/self/fd/%d", file);
    uprobes->points = g_array_copy((GArray *)points);
    g_array_sort(uprobes->points, compare_urgency);
    uprobes->scope = scope;
    uprobes->multi = probes->features.multi_links && scope.anchor == scope.pid;
    uprobes->links = g_ptr_array_new();
    if (link_points(uprobes))
        return uprobes;

    fail(error, "%s%s", g_strerror(errno),
         errno == EACCES || errno == EPERM ? "; uprobes need CAP_SYS_ADMIN" : "");
    uprobes_detach(uprobes);
    return NULL;
}

void uprobes_detach(struct uprobes *uprobes)
{
    for (guint i = uprobes->links->len; i-- > 0;)
        g_thread_pool_push(uprobes->probes->closers, uprobes->links->pdata[i], NULL);
    g_ptr_array_unref(uprobes->links);
    g_array_unref(uprobes->points);
    g_free(uprobes);
}

bool uprobes_outlive_anchor(const struct uprobes *uprobes)
{
    return uprobes->multi;
}

/* Whenever a probe loses a consumer, the kernel asks the remaining ones about each process that
 * maps the file, and restores the instruction wherever none of them wants it. */
void uprobes_sweep(struct uprobes *uprobes)
{
    bool needed;
    struct link *link = uprobes->multi ? link_all(uprobes, PURPOSE_SWEEP, &needed) : NULL;
    if (link)
        g_thread_pool_push(uprobes->probes->closers, link, NULL);
}
