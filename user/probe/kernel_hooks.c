/* Hooks the kernel's allocators, for --kernel. */

#include "probe/private.h"

#include <unistd.h>

bool kernel_hooks_configure(struct probes *probes, const struct probe_options *options,
                            GError **error)
{
    struct probes_bpf *bpf = probes->bpf;
    struct bpf_program *program;
    bpf_object__for_each_program(program, bpf->obj)
    {
        if (g_str_has_prefix(bpf_program__name(program), "kernel_")) {
            bpf_program__set_autoload(program, options->kernel);
            bpf_program__set_autoattach(program, false);
        }
    }
    if (!options->kernel)
        return true;
    if (!probes->features.allocation_tracepoints)
        return fail(error, "--kernel needs the allocators' tracepoints as they are from Linux 6.1");
    bpf_program__set_autoload(bpf->progs.kernel_free_bulk, probes->features.bulk_free_hook);
    bpf_map__set_max_entries(bpf->maps.watched, WATCHED_BUCKETS);
    return true;
}

struct kernel_state *probes_kernel_state(const struct probes *probes)
{
    return &probes->bpf->bss->kernel_state;
}

bool probes_hook_kernel(struct probes *probes, bool whole_machine, GError **error)
{
    probes_kernel_state(probes)->whole_machine = whole_machine;
    probes_kernel_state(probes)->tracer_pid = getpid();
    struct bpf_program *program;
    bpf_object__for_each_program(program, probes->bpf->obj)
    {
        if (!g_str_has_prefix(bpf_program__name(program), "kernel_") ||
            !bpf_program__autoload(program))
            continue;
        struct bpf_link *link = bpf_program__attach(program);
        if (!link)
            return fail(error, "cannot hook the kernel at %s: %s",
                        bpf_program__section_name(program), g_strerror(errno));
        probes->kernel_links = g_slist_prepend(probes->kernel_links, link);
    }
    return true;
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

void probes_unhook_kernel(struct probes *probes)
{
    g_clear_slist(&probes->kernel_links, destroy_link);
}
