/* How reports look, and where they go. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct report_options {
    const char *format; /* for the terminal */
    GPtrArray *files;   /* paths */
    unsigned top;
    uint64_t scale; /* bytes per unit; 0 lets the format choose */
    bool threads;
    bool ignore_free;
};
