/* Many processes. Reads jobs from its input, and prints "done" after each:
 *
 *     idle N    start N more that wait until the input ends
 *     brief N   run N that allocate and exit, a few dozen at a time; every tenth lives long enough
 *               to be traced
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT_ONCE 24
#define SHORT_TICKS 1
#define LONG_TICKS 40
#define TICK_US 10000

static pid_t fork_or_exit(void)
{
    pid_t child = fork();
    if (child < 0) {
        perror("fork");
        exit(1);
    }
    if (!child)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static void start_idle(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork_or_exit())
            continue;
        for (;;)
            pause();
    }
}

static void live_briefly(int ticks)
{
    static void *volatile blocks[LONG_TICKS];
    for (int i = 0; i < ticks; i++) {
        blocks[i] = malloc(1000);
        usleep(TICK_US);
    }
    _exit(!blocks[0]);
}

static void run_brief(long count)
{
    for (long i = 0; i < count + AT_ONCE; i++) {
        if (i >= AT_ONCE && i - AT_ONCE < count)
            wait(NULL);
        if (i < count && !fork_or_exit())
            live_briefly(i % 10 ? SHORT_TICKS : LONG_TICKS);
    }
}

int main(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        long count = strtol(line + strcspn(line, " "), NULL, 10);
        (line[0] == 'i' ? start_idle : run_brief)(count);
        puts("done");
        fflush(stdout);
    }
}
