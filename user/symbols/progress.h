/* One line on standard error, if that is a terminal, for work that has lasted over a second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    int64_t start;
    const char *action, *subject; /* borrowed: "reading names from", "libc.so.6" */
    bool shown;
};

struct progress progress_begin(void);
void progress_update(struct progress *progress);
/* Wipes the line, so that other output may follow. */
void progress_clear(struct progress *progress);
