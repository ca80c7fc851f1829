/* Watches what tracing costs each process. Over the budget it steps the process down to level
 * minimal; with no budget it warns of a heavy cost. For the event loop's use. */
#pragma once

#include "tracer/roster.h"

/* Call it every METER_POLL_MS. */
void governor_poll(struct roster *roster, const struct config *config);
