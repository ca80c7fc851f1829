/* The commands that load no probes. Both print to standard output. */
#pragma once

#include "cli/config.h"

bool command_ctl(const struct config *config, GError **error);

/* Asks the process's tracer, which knows who made each mapping. Without one it reads /proc. */
bool command_map(const struct config *config, GError **error);
