/* The table of formats. Adding one is a row in formats.c and a file that defines its writer. */
#pragma once

#include "report/options.h"
#include "snapshot/snapshot.h"

#include <stdio.h>

/* Writes one whole report. The caller checks the stream for errors. */
typedef void report_writer(FILE *out, const struct snapshot *snapshot,
                           const struct report_options *options);

/* For a format that remembers earlier reports. It makes its file itself, through report/file.h. */
struct stateful_writer {
    /* Returns the state. The path is NULL for the terminal. The options outlive the state. */
    void *(*open)(const char *path, const struct report_options *options, GError **error);
    bool (*write)(void *state, struct snapshot *snapshot, GError **error);
    void (*close)(void *state);
};

struct format {
    const char *name;      /* for --format; NULL if it only goes to files */
    const char *extension; /* with its dot; NULL if it only goes to the terminal */
    report_writer *write;  /* exactly one of these two is set */
    const struct stateful_writer *stateful;
};

/* Each fails with an ERROR_USAGE that lists the choices. Letter case does not matter. */
const struct format *format_by_name(const char *name, GError **error);
const struct format *format_by_extension(const char *path, GError **error);

report_writer text_write, nmt_write, json_write, collapsed_write, pprof_write, html_write;
extern const struct stateful_writer recording_writer, live_writer;
