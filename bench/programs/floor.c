/* The least that any tracer built on uprobes can cost: an empty program at malloc's entry, at its
 * return, and in free, each on an instruction that the kernel emulates.
 *
 *     floor perf|multi|session|skip PID LIBRARY [FUNCTION...]
 *
 * LIBRARY has the target's malloc, and must have the same contents as the one with ours. Each
 * FUNCTION is probed like malloc. `skip` is a session that declines the return. The probes stay
 * until a signal ends this program. It shares no code with the tracer that it is a yardstick for.
 */
#include <bpf/bpf.h>
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <err.h>
#include <glib.h>
#include <link.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr are newer than Debian 12's headers. */
#define ATTACH_UPROBE_MULTI 48
#define ATTACH_UPROBE_SESSION 57

struct multi_request {
    __u32 program, target, attach_type, link_flags;
    __u64 path, offsets, reference_counters, cookies;
    __u32 count, at_return, pid, unused;
};

struct probe {
    const char *path;
    __u64 offset;
    pid_t pid;
    bool at_return;
};

/* Returns the first push or relative branch at or after the entry. A return probe is safe only
 * while the return address is on top of the stack. */
static uintptr_t first_emulated(const uint8_t *entry, bool for_return)
{
    csh decoder;
    cs_insn *code;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        errx(1, "Capstone cannot decode x86-64");
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    size_t count = cs_disasm(decoder, entry, 64, (uintptr_t)entry, 0, &code);
    uintptr_t found = 0;
    for (size_t i = 0; i < count && !found; i++)
        if (code[i].id == X86_INS_PUSH || cs_insn_group(decoder, &code[i], CS_GRP_BRANCH_RELATIVE))
            found = code[i].address;
        else if (for_return && strstr(code[i].op_str, "rsp"))
            break;
    cs_free(code, count);
    cs_close(&decoder);
    if (!found)
        errx(1, "no emulated instruction near a function's entry");
    return found;
}

/* Turns *address into an offset in its file. */
static int to_file_offset(struct dl_phdr_info *module, G_GNUC_UNUSED size_t size, void *address)
{
    for (unsigned i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t within = *(uintptr_t *)address - module->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
            *(uintptr_t *)address = segment->p_offset + within;
            return true;
        }
    }
    return false;
}

static __u64 place_in(const char *function, bool for_return)
{
    const uint8_t *entry = dlsym(RTLD_DEFAULT, function);
    uintptr_t place = first_emulated(entry, for_return);
    dl_iterate_phdr(to_file_offset, &place);
    return place;
}

static int load_empty_program(int attach_type, int result)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = result},
                                    {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);
    int program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, "floor", "GPL", code, G_N_ELEMENTS(code), &options);
    if (program < 0)
        err(1, "cannot load a BPF program");
    return program;
}

static long attach_perf(const struct probe *probe)
{
    g_autofree char *type = NULL;
    if (!g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL))
        errx(1, "this kernel has no uprobes");
    struct perf_event_attr event = {.type = strtoul(type, NULL, 10),
                                    .size = sizeof event,
                                    .config = probe->at_return,
                                    .uprobe_path = (uintptr_t)probe->path,
                                    .probe_offset = probe->offset};
    int descriptor = (int)syscall(SYS_perf_event_open, &event, probe->pid, -1, -1, 0);
    if (descriptor < 0)
        return -1;
    return bpf_link_create(load_empty_program(0, 0), descriptor, BPF_PERF_EVENT, NULL);
}

static long attach_multi(const struct probe *probe, int attach_type, int result)
{
    struct multi_request request = {.program = load_empty_program(attach_type, result),
                                    .attach_type = attach_type,
                                    .path = (uintptr_t)probe->path,
                                    .offsets = (uintptr_t)&probe->offset,
                                    .count = 1,
                                    .at_return = probe->at_return,
                                    .pid = probe->pid};
    return syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

static bool attach(const char *kind, struct probe probe, bool with_return)
{
    bool skips = strcmp(kind, "skip") == 0;
    if (with_return && (skips || strcmp(kind, "session") == 0))
        return attach_multi(&probe, ATTACH_UPROBE_SESSION, skips) >= 0;
    for (int at_return = 0; at_return <= with_return; at_return++) {
        probe.at_return = at_return;
        if ((strcmp(kind, "perf") == 0 ? attach_perf(&probe)
                                       : attach_multi(&probe, ATTACH_UPROBE_MULTI, 0)) < 0)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    pid_t pid = argc >= 4 ? (pid_t)strtol(argv[2], NULL, 10) : 0;
    if (pid <= 0 ||
        !g_strv_contains((const char *[]){"perf", "multi", "session", "skip", NULL}, argv[1]))
        errx(2, "usage: floor perf|multi|session|skip PID LIBRARY [FUNCTION...]");

    bool attached =
        attach(argv[1], (struct probe){argv[3], place_in("free", false), pid, false}, false);
    for (int i = 3; attached && i < argc; i++) {
        __u64 place = place_in(i == 3 ? "malloc" : argv[i], true);
        attached = attach(argv[1], (struct probe){argv[3], place, pid, false}, true);
    }
    if (!attached)
        err(1, "cannot make a %s link", argv[1]);
    puts("attached");
    fflush(stdout);
    pause();
    return 0;
}
