/* Makes the kernel allocate. "pipes" leaves a few more pipes open at each step, with a byte in
 * each, and closes them all at the step after SIGUSR1. "churn" makes it allocate what it soon
 * frees, in bulk and from interrupts too. "counters" leaves BPF maps with per-CPU values open. */

#include "steps.h"

#include <linux/bpf.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#define PIPES_PER_STEP 37
#define COUNTERS 53
#define COUNTER_SIZE 1000

static volatile sig_atomic_t should_close;

static void ask_to_close(int number)
{
    should_close = number;
}

SITE static void leave_pipe_open(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
}

static void pipes(void)
{
    signal(SIGUSR1, ask_to_close);
    for (int open = PIPES_PER_STEP; !should_close; open += PIPES_PER_STEP) {
        for (size_t i = 0; i < opaque(PIPES_PER_STEP); i++)
            leave_pipe_open();
        checkpoint("open pipes=%d", open);
    }
    closefrom(STDERR_FILENO + 1);
}

/* The kernel frees a timer by kfree_rcu(), and so in bulk. */
SITE static void use_timer(void)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    REQUIRE(timer >= 0 && close(timer) == 0);
}

static void churn(void)
{
    for (int made = 500;; made += 500) {
        for (size_t i = 0; i < opaque(500); i++)
            use_timer();
        checkpoint("churned timers=%d", made);
    }
}

SITE static void leave_counters_open(void)
{
    union bpf_attr map = {.map_type = BPF_MAP_TYPE_PERCPU_ARRAY,
                          .key_size = 4,
                          .value_size = COUNTER_SIZE,
                          .max_entries = COUNTERS};
    REQUIRE(syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map) >= 0);
}

static void counters(void)
{
    leave_counters_open();
    checkpoint("open count=%d size=%d", COUNTERS, COUNTER_SIZE);
    closefrom(STDERR_FILENO + 1);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"pipes", pipes}, {"churn", churn}, {"counters", counters}};
    REQUIRE(argc == 2 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){65536, 65536}) == 0);
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
