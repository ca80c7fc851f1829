/* Debug files from the servers in DEBUGINFOD_URLS. Without that variable, nothing is asked. */
#pragma once

#include "symbols/progress.h"

#include <stddef.h>

struct debuginfod;

struct debuginfod *debuginfod_new(void);
void debuginfod_free(struct debuginfod *debuginfod);

/* Opens the file that the servers have for a build id, unchecked; or -1. Each is asked for once. */
int debuginfod_open(struct debuginfod *debuginfod, const char *build_id, struct progress *progress);

/* The worker's side. The request is the build id in hex; the reply, the path in the cache. */
void debuginfod_serve(const void *request, size_t size);
