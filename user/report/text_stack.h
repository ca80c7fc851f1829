/* A stack in the text report: whole, or the few frames that say the most. */
#pragma once

#include "analysis/calls.h"

#include <stdio.h>

/* Several sites inside one library call, with about that many frames from the call outwards. */
void text_write_call(FILE *out, const struct site_sum *call, uint32_t frames);
