/* Names for code in no file, from the /tmp/perf-PID.map that JIT compilers write on request. */
#pragma once

#include "snapshot/frame.h"
#include "symbols/addresses.h"
#include "target/target.h"

/* -1 if there is none, or it was left by an earlier process with the same pid. */
int perf_map_open(struct target *target);

/* Stores a new frame for each address. The descriptor may be -1. */
void perf_map_name(int fd, struct addresses addresses, struct frame **frames);
