/* What this kernel and our privileges allow. Each feature is tried, since distributions backport
 * them and hosts forbid them, whatever the version says. */

#include "probe/private.h"

#include "arch/system_calls.h"
#include "target/files.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/syscall.h>
#include <unistd.h>

int multi_link_create(const struct multi_link_request *request)
{
    /* The part of union bpf_attr that libbpf 1.1 has no call for. */
    struct {
        uint32_t program, target, attach_type, link_flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, flags, pid, padding;
    } attributes = {
        .program = request->program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)request->path,
        .offsets = (uintptr_t)request->offsets,
        .cookies = (uintptr_t)request->cookies,
        .count = request->count,
        .flags = request->at_return,
        .pid = request->pid,
    };
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
}

static int load_empty_program(enum bpf_prog_type type, int attach_type, int function)
{
    const struct bpf_insn code[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
                .attach_btf_id = function);
    return bpf_prog_load(type, NULL, "GPL", code, G_N_ELEMENTS(code), &options);
}

/* Until Linux 6.10 a multi link's pid matched one thread only. The same fix made a negative pid
 * invalid, where it had been merely not found. A kernel without the links says "invalid" to
 * everything, so it must first be seen to object to the path. */
static bool has_multi_links(void)
{
    autoclose int program = load_empty_program(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0);
    const uint64_t offset = 0;
    struct multi_link_request request = {
        .program = program, .path = "/", .offsets = &offset, .count = 1};
    if (program < 0 || multi_link_create(&request) >= 0 || errno != EBADF)
        return false;
    request.pid = -1;
    return multi_link_create(&request) < 0 && errno == EINVAL;
}

/* With ftrace switched off, Linux 6.1 accepts a hook and never runs it. */
static bool is_ftrace_off(void)
{
    g_autofree char *setting = NULL;
    return g_file_get_contents("/proc/sys/kernel/ftrace_enabled", &setting, NULL, NULL) &&
           *setting == '0';
}

static bool can_hook(const struct btf *kernel, const char *name)
{
    int function = btf__find_by_name_kind(kernel, name, BTF_KIND_FUNC);
    if (function < 0 || is_ftrace_off())
        return false;
    autoclose int program = load_empty_program(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, function);
    autoclose int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
    return link >= 0;
}

static bool has_tracepoint(const struct btf *kernel, const char *name)
{
    g_autofree char *type = g_strconcat("btf_trace_", name, NULL);
    return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0;
}

bool kernel_features_find(struct kernel_features *features, const struct probe_options *options,
                          GError **error)
{
    autoclose int program = load_empty_program(BPF_PROG_TYPE_KPROBE, 0, 0);
    if (program < 0 && errno == EPERM)
        return fail(error,
                    "no permission to load BPF programs; run nmt-bpf with sudo, or in a container "
                    "give it CAP_SYS_ADMIN, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    if (program < 0)
        return fail(error,
                    "this kernel cannot load tracing programs (%s); it needs CONFIG_BPF_SYSCALL, "
                    "CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS",
                    g_strerror(errno));
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_ringbuf_reserve_dynptr, NULL) != 1)
        return fail(error, "this kernel lacks BPF ring records of variable size, which came with "
                           "Linux 5.19; nmt-bpf is tested on 6.1 and later");

    struct btf *kernel = btf__load_vmlinux_btf();
    if (!kernel)
        return fail(error, "the kernel's BTF type information is missing from "
                           "/sys/kernel/btf/vmlinux; mount sysfs, or boot a kernel built with "
                           "CONFIG_DEBUG_INFO_BTF=y, as those of the major distributions are");
    features->function_hooks = can_hook(kernel, arch_mmap_kernel_function());
    features->multi_links = has_multi_links();
    features->fault_tracepoints = has_tracepoint(kernel, "page_fault_user");
    if (options->kernel) {
        /* Their arguments changed when those for one node were merged into them. */
        features->allocation_tracepoints =
            has_tracepoint(kernel, "kmalloc") && !has_tracepoint(kernel, "kmalloc_node");
        features->bulk_free_hook = can_hook(kernel, "kmem_cache_free_bulk");
    }
    btf__free(kernel);
    return true;
}
