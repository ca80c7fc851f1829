/* A snapshot in Prometheus's text format. Only running processes have series, and their number is
 * bounded whatever the processes do. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

#define METRICS_MAX_PROCESSES 100
/* Of each process. */
#define METRICS_MAX_CATEGORIES 32
#define METRICS_MAX_SITES 5
#define METRICS_MAX_LABEL_CHARACTERS 120

void metrics_write(FILE *out, const struct snapshot *snapshot, uint64_t oom_kills);
