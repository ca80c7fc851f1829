#include "probe/private.h"

#include "target/target.h"

#include <bpf/bpf.h>
#include <unistd.h>

#define MIN_WALKERS 64

/* libbpf's own account of a failure, verifier log and all, is for those who debug the probes. */
static G_GNUC_PRINTF(2, 0) int print_libbpf(enum libbpf_print_level level, const char *format,
                                            va_list arguments)
{
    return level == LIBBPF_WARN && g_getenv("NMT_BPF_DEBUG") ? vfprintf(stderr, format, arguments)
                                                             : 0;
}

static uint32_t power_of_two_above(uint64_t number)
{
    return 1U << g_bit_storage(number - 1);
}

static void configure(struct probes *probes, const struct probe_options *options)
{
    struct probes_bpf *bpf = probes->bpf;
    struct settings settings = {
        .min_size = options->min_size,
        .max_size = options->max_size,
        .page_size = getpagesize(),
        .sample_bytes = options->sample_bytes,
        .ring_size = power_of_two_above(MAX(options->ring_size, (uint64_t)getpagesize())),
        .pid_namespace = own_pid_namespace(),
        .walker_count = power_of_two_above(MAX(MIN_WALKERS, 2 * libbpf_num_possible_cpus())),
        .split_threads = options->split_threads,
    };
    bpf->rodata->settings = settings;
    bpf_map__set_max_entries(bpf->maps.ring, settings.ring_size);
    bpf_map__set_max_entries(bpf->maps.walkers, settings.walker_count);
    if (settings.sample_bytes)
        bpf_map__set_max_entries(bpf->maps.samples, MAX_LISTED_SAMPLES);

    struct bpf_program *program;
    bpf_object__for_each_program(program, bpf->obj)
    {
        const char *name = bpf_program__name(program);
        if (g_str_has_prefix(name, "function_")) {
            bpf_program__set_autoload(program, probes->features.function_hooks);
        } else if (g_str_has_prefix(name, "every_call_")) {
            bpf_program__set_autoload(program, !probes->features.function_hooks);
        } else if (g_str_has_prefix(name, "multi_")) {
            bpf_program__set_autoload(program, probes->features.multi_links);
            bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
        } else if (g_str_has_prefix(name, "fault_")) {
            bpf_program__set_autoload(program, probes->features.fault_tracepoints);
            bpf_program__set_autoattach(program, false);
        } else if (g_str_equal(name, "counted_fault")) {
            bpf_program__set_autoload(program, !probes->features.fault_tracepoints);
        }
    }
}

static void offer_slot(struct probes *probes, uint32_t slot)
{
    bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.free_slots), NULL, &slot, BPF_ANY);
}

static bool load(struct probes *probes, const struct probe_options *options, GError **error)
{
    if (!kernel_features_find(&probes->features, options, error))
        return false;
    probes->bpf = probes_bpf__open();
    if (probes->bpf)
        configure(probes, options);
    if (probes->bpf && !kernel_hooks_configure(probes, options, error))
        return false;
    if (!probes->bpf || probes_bpf__load(probes->bpf) || probes_bpf__attach(probes->bpf))
        return fail(error,
                    "the kernel refused the probes: %s; run `nmt-bpf check`, or set "
                    "NMT_BPF_DEBUG=1 to see its reasons",
                    g_strerror(errno));
    for (uint32_t slot = 0; slot < MAX_PROCESSES; slot++)
        offer_slot(probes, slot);
    return true;
}

struct probes *probes_load(const struct probe_options *options, GError **error)
{
    libbpf_set_print(print_libbpf);
    struct probes *probes = g_new0(struct probes, 1);
    probes->closers = closers_new();
    if (!load(probes, options, error))
        g_clear_pointer(&probes, probes_free);
    return probes;
}

void probes_free(struct probes *probes)
{
    probes_unhook_kernel(probes);
    probes_hook_faults(probes, false, NULL);
    probes_bpf__destroy(probes->bpf);
    g_thread_pool_free(probes->closers, FALSE, TRUE);
    g_free(probes);
}

struct kernel_features probes_features(const struct probes *probes)
{
    return probes->features;
}

struct shared_state *probes_shared(const struct probes *probes)
{
    return &probes->bpf->bss->shared;
}

int probes_take_slot(struct probes *probes, pid_t pid)
{
    uint32_t slot;
    if (bpf_map_lookup_and_delete_elem(bpf_map__fd(probes->bpf->maps.free_slots), NULL, &slot))
        return -1;
    struct shared_state *shared = probes_shared(probes);
    uint32_t id = __atomic_add_fetch(&shared->last_id, 1, __ATOMIC_RELAXED);
    shared->processes[slot] = (struct process_state){.pid = pid, .serial = id, .space = id};
    return (int)slot;
}

bool probes_follow(struct probes *probes, int slot, GError **error)
{
    uint32_t pid = probes_shared(probes)->processes[slot].pid;
    if (bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.slots_by_pid), &pid, &slot, BPF_NOEXIST))
        return fail(error, "cannot follow pid %u: %s", pid, g_strerror(errno));
    return true;
}

void probes_release_slot(struct probes *probes, int slot)
{
    struct process_state *state = &probes_shared(probes)->processes[slot];
    int slots_by_pid = bpf_map__fd(probes->bpf->maps.slots_by_pid), listed;
    state->watch = 0;
    /* If the process lives on and is followed again, its threads must look for their new slot. */
    state->serial = 0;
    if (!bpf_map_lookup_elem(slots_by_pid, &state->pid, &listed) && listed == slot)
        bpf_map_delete_elem(slots_by_pid, &state->pid);
    offer_slot(probes, slot);
}

static bool hook(struct bpf_link **link, const struct bpf_program *program, bool hooked)
{
    if (!hooked)
        g_clear_pointer(link, bpf_link__destroy);
    else if (!*link)
        *link = bpf_program__attach(program);
    return *link || !hooked;
}

bool probes_hook_every_call(struct probes *probes, bool hooked, GError **error)
{
    struct probes_bpf *bpf = probes->bpf;
    return probes->features.function_hooks ||
           (hook(&bpf->links.every_call_enter, bpf->progs.every_call_enter, hooked) &&
            hook(&bpf->links.every_call_leave, bpf->progs.every_call_leave, hooked)) ||
           fail(error, "cannot watch system calls: %s", g_strerror(errno));
}
