/* Preloaded into bpftrace. Debian 12's ignores -p for uprobes, and would place them in every
 * process that maps the file. This limits them to the pid in BENCH_PID, like the other tools'. */
#include <dlfcn.h>
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

/* libbcc's. */
int bpf_attach_uprobe(int program, int type, const char *event, const char *path, uint64_t offset,
                      pid_t pid, uint32_t counter_offset)
{
    const char *text = getenv("BENCH_PID");
    pid_t target = text ? (pid_t)strtol(text, NULL, 10) : 0;
    typeof(bpf_attach_uprobe) *attach = dlsym(RTLD_NEXT, "bpf_attach_uprobe");
    if (target <= 0 || !attach)
        errx(1, "cannot limit a uprobe to the pid in BENCH_PID");
    return attach(program, type, event, path, offset, pid > 0 ? pid : target, counter_offset);
}
