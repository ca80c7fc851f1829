/* One run of tracing, from the configuration to the last report. */
#pragma once

#include "cli/config.h"

/* Returns the exit status. With an error, its code is the status. */
int tracer_run(const struct config *config, GError **error);
