/* The least that any tracer built on uprobes can cost: an empty program at malloc's entry, at its
 * return, and in free, each on an instruction that the kernel emulates.
 *
 *     floor perf|multi PID LIBC
 *
 * LIBC is the target's C library, which must have the same contents as ours. The probes stay until
 * a signal ends this program. It shares no code with the tracer that it is a yardstick for. */
#include <bpf/bpf.h>
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <err.h>
#include <glib.h>
#include <link.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr are newer than Debian 12's headers. */
#define ATTACH_UPROBE_MULTI 48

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

/* Returns the first push or relative branch at or after the entry. */
static uintptr_t first_emulated(const uint8_t *entry)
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

static __u64 place_in(const char *function, bool must_be_entry)
{
    const uint8_t *entry = dlsym(RTLD_DEFAULT, function);
    uintptr_t place = first_emulated(entry);
    if (must_be_entry && place != (uintptr_t)entry)
        errx(1, "%s does not start with an emulated instruction", function);
    dl_iterate_phdr(to_file_offset, &place);
    return place;
}

static int load_empty_program(int attach_type)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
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
    return bpf_link_create(load_empty_program(0), descriptor, BPF_PERF_EVENT, NULL);
}

static long attach_multi(const struct probe *probe)
{
    struct multi_request request = {.program = load_empty_program(ATTACH_UPROBE_MULTI),
                                    .attach_type = ATTACH_UPROBE_MULTI,
                                    .path = (uintptr_t)probe->path,
                                    .offsets = (uintptr_t)&probe->offset,
                                    .count = 1,
                                    .at_return = probe->at_return,
                                    .pid = probe->pid};
    return syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

int main(int argc, char **argv)
{
    pid_t pid = argc == 4 ? (pid_t)strtol(argv[2], NULL, 10) : 0;
    if (pid <= 0 || (strcmp(argv[1], "perf") != 0 && strcmp(argv[1], "multi") != 0))
        errx(2, "usage: floor perf|multi PID LIBC");

    /* A return probe is safe only where the return address is on top of the stack. */
    const struct probe probes[] = {
        {argv[3], place_in("malloc", true), pid, false},
        {argv[3], place_in("malloc", true), pid, true},
        {argv[3], place_in("free", false), pid, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        if ((strcmp(argv[1], "perf") == 0 ? attach_perf : attach_multi)(&probes[i]) < 0)
            err(1, "cannot make a %s link", argv[1]);
    puts("attached");
    fflush(stdout);
    pause();
    return 0;
}
