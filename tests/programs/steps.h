/* How a test program keeps in step with its test. Nothing here allocates.
 *
 *     SITE void leak(void) { keep(malloc(1001)); }
 *     int main(void) { checkpoint("ready"); leak(); checkpoint("done bytes=%d", 1001); }
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that stays one frame, under its own name. */
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Ends the program, and so fails the test, unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s is false (errno %d)\n", file, line, condition, errno);
    _exit(99);
}

/* Keeps the compiler from removing an allocation, or from making it a tail call. */
static inline void *keep(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

/* Hides a constant from the compiler, which would otherwise fold the call or unroll the loop. */
static inline size_t opaque(size_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

/* Prints "NAME KEY=VALUE... pid=PID", and waits for the test to step the program on. Exits if the
 * test has gone. */
__attribute__((format(printf, 1, 2))) static inline void checkpoint(const char *format, ...)
{
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    REQUIRE(length < 1000);
    length += snprintf(line + length, sizeof(line) - length, " pid=%d\n", (int)getpid());
    REQUIRE(write(STDOUT_FILENO, line, length) == length);

    ssize_t got;
    do
        got = read(STDIN_FILENO, line, 1);
    while (got < 0 && errno == EINTR);
    if (got != 1)
        _exit(0);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Runs the scenario that the first argument names, between the checkpoints "ready" and "done". */
static inline int run_scenario(char **argv, const struct scenario *scenarios, size_t count)
{
    for (size_t i = 0; argv[1] && i < count; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            checkpoint("ready");
            scenarios[i].run();
            checkpoint("done");
            return 0;
        }
    }
    fprintf(stderr, "%s: no such scenario\n", argv[0]);
    return 2;
}
