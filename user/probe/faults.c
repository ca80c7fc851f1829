/* Hooks page faults by their tracepoints, or else by the kernel's counter of them: an event on each
 * CPU that overflows at every fault. */

#include "probe/private.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool keep_link(GPtrArray *links, struct bpf_link *link)
{
    if (link)
        g_ptr_array_add(links, link);
    return link;
}

static bool hook_counter(GPtrArray *links, const struct bpf_program *program, int cpu)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_ADDR,
        .disabled = true,
    };
    int event = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return errno == ENODEV; /* the CPU is offline */
    if (keep_link(links, bpf_program__attach_perf_event(program, event)))
        return true;
    close(event);
    return false;
}

static bool hook(const struct probes *probes, GPtrArray *links)
{
    const struct probes_bpf *bpf = probes->bpf;
    if (probes->features.fault_tracepoints)
        return keep_link(links, bpf_program__attach(bpf->progs.fault_in_user)) &&
               keep_link(links, bpf_program__attach(bpf->progs.fault_in_kernel));
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        if (!hook_counter(links, bpf->progs.counted_fault, cpu))
            return false;
    }
    return true;
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

bool probes_hook_faults(struct probes *probes, bool hooked, GError **error)
{
    if (!hooked)
        g_clear_pointer(&probes->fault_links, g_ptr_array_unref);
    if (!hooked || probes->fault_links)
        return true;
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(destroy_link);
    if (!hook(probes, links))
        return fail(error, "cannot watch page faults: %s", g_strerror(errno));
    probes->fault_links = g_steal_pointer(&links);
    return true;
}
