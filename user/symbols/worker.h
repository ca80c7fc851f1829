/* A worker is a short-lived copy of our program that does one job: it reads a request from its
 * standard input and writes a reply. Parsing DWARF and downloading it happen there, so a crash, an
 * endless loop or a gigabyte of memory ends with the worker, and leaves the tracer as it was. */
#pragma once

#include "symbols/progress.h"

#include <glib.h>

enum worker_kind {
    WORKER_READER,
    WORKER_DEBUGINFOD,
};

struct worker_job {
    enum worker_kind kind;
    const GByteArray *request;
    const int *fds; /* the worker inherits these under the same numbers; -1 is skipped */
    size_t fd_count;
    int max_seconds;
};

/* Returns a new array of what the worker wrote before it ended, in whatever way. It is as untrusted
 * as the files that the worker read. NULL if no worker could be started. */
GByteArray *worker_run(const struct worker_job *job, struct progress *progress, GError **error);
