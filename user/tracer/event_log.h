/* The line that --trace prints for each event. */
#pragma once

#include "events.h"

#include <stdio.h>
#include <sys/types.h>

void event_log_write(FILE *log, pid_t pid, const struct event_header *event);
