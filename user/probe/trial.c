#include "probe/trial.h"

#include "arch/system_calls.h"
#include "probe/uprobes.h"
#include "target/files.h"

#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 8
#define CALLS_PER_ROUND 32

/* The quickest round is the one that nothing interrupted. */
static double time_one_call(void (*function)(void))
{
    double best = G_MAXDOUBLE;
    for (int round = 0; round < ROUNDS; round++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int call = 0; call < CALLS_PER_ROUND; call++)
            function();
        clock_gettime(CLOCK_MONOTONIC, &end);
        best = MIN(best, 1e9 * (double)(end.tv_sec - start.tv_sec) +
                             (double)(end.tv_nsec - start.tv_nsec));
    }
    return best / CALLS_PER_ROUND;
}

static bool forbid_all_but_exit(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {G_N_ELEMENTS(filter), filter};
    /* Not dumpable, so that being killed leaves no core file. */
    return !prctl(PR_SET_DUMPABLE, 0) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static G_NORETURN void be_the_child(int channel)
{
    char go;
    if (read(channel, &go, 1) != 1)
        _exit(1);
    /* The first traps at its entry and at its return. */
    double trap_ns[TRAP_KINDS] = {[TRAP_EMULATED] = time_one_call(arch_trial_function) / 2,
                                  [TRAP_STEPPED] = time_one_call(arch_stepped_trial_function)};
    if (write(channel, trap_ns, sizeof trap_ns) != sizeof trap_ns)
        _exit(1);
    /* A kernel without seccomp has nothing to kill a target with. */
    if (forbid_all_but_exit())
        arch_trial_function();
    _exit(0);
}

/* Turns *offset from an address in this program into an offset in its file. */
static int find_file_offset(struct dl_phdr_info *program, size_t size G_GNUC_UNUSED, void *offset)
{
    uint64_t address = *(uint64_t *)offset - program->dlpi_addr;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            *(uint64_t *)offset = address - segment->p_vaddr + segment->p_offset;
    }
    return 1;
}

static struct uprobes *probe_child(struct probes *probes, pid_t child, GError **error)
{
    struct probe_point both[] = {
        {.file_offset = (uintptr_t)arch_trial_function, .call.has_return_probe = true},
        {.file_offset = (uintptr_t)arch_stepped_trial_function},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
        dl_iterate_phdr(find_file_offset, &both[i].file_offset);
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof *both);
    g_array_append_vals(points, both, G_N_ELEMENTS(both));
    autoclose int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    return uprobes_attach(probes, self, points, (struct uprobe_scope){child, child}, error);
}

bool trial_run(struct probes *probes, struct trial *trial, GError **error)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
        return fail(error, "cannot make a socket: %s", g_strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        close(channel[0]);
        be_the_child(channel[1]);
    }
    close(channel[1]);
    struct uprobes *uprobes = child < 0 ? NULL : probe_child(probes, child, error);
    bool timed = uprobes && write(channel[0], "", 1) == 1 &&
                 read(channel[0], trial->trap_ns, sizeof trial->trap_ns) == sizeof trial->trap_ns;
    close(channel[0]);
    if (child < 0)
        return fail(error, "cannot start a process: %s", g_strerror(errno));

    int status = -1;
    waitpid(child, &status, 0);
    trial->returns_pass_seccomp = status == 0;
    if (!uprobes) {
        g_prefix_error(error, "cannot place a uprobe: ");
        return false;
    }
    uprobes_detach(uprobes);
    for (int trap = 0; trap < TRAP_KINDS; trap++)
        probes_shared(probes)->trap_ns[trap] = (uint32_t)trial->trap_ns[trap];
    return timed || fail(error, "a uprobe killed our own test process, so none is safe here; "
                                "try --level minimal");
}
