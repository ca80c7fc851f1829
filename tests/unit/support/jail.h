/* A waiting process whose root is a temporary directory, and the means to put files there. */
#pragma once

#include "symbols/symbolizer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SAMPLES BUILD_DIR "/tests/symbols"

struct jail {
    char *root;
    pid_t pid; /* 0 once it has been ended */
    struct target *target;
    struct symbolizer *symbolizer;
};

int jail_set_up(void **state);
int jail_tear_down(void **state);
#define jail_test(test) cmocka_unit_test_setup_teardown(test, jail_set_up, jail_tear_down)

/* The state of a test. It skips the test where neither root nor user namespaces allow chroot. */
struct jail *jail_get(void **state);
void jail_end_process(struct jail *jail);

/* Runs a script that must succeed, in the jail's directory. $SAMPLES names the sample files, and
 * `by_id FILE` prints the path, under the jail, for the debug file with that file's build id. */
void jail_run(const struct jail *jail, const char *script);

/* The module at a path inside the jail. */
struct module *jail_module(const struct jail *jail, const char *path);

/* Names a stack of one location. */
struct backtrace *jail_name(const struct jail *jail, struct module *module, uint64_t address);

/* The call that a sample library makes from inside two inlined functions, as it tells it. */
struct sample_call {
    uint64_t address;
    int lines[3];
};

struct sample_call sample_call(const char *library);

/* Checks the three frames of sample.c's call. */
void assert_sample_frames(const struct jail *jail, struct module *module, const char *library);
/* Checks that the call has just one frame, with no line. The function may be NULL. */
void assert_sample_function(const struct jail *jail, struct module *module, const char *function);
