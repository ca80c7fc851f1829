/* `nmt-bpf check`: what this kernel and these privileges allow, and how to fix what they don't. It
 * tries everything on a child of its own, and places no probe in a target. */
#pragma once

#include "cli/config.h"

/* Prints one line for each finding, and returns the exit status. */
int check_run(const struct config *config);
