/* Probes at the entries of HotSpot's own functions. None of them has a return probe. */
#pragma once

#include "calls.h"
#include "state.h"

SUBPROGRAM void hotspot_call(const struct caller *caller, __u8 kind, __u64 argument)
{
    if (kind == CALL_HOTSPOT_TAG)
        caller->thread->tag = argument + 1;
    else
        send_address(caller, EVENT_RUNTIME, 0, argument);
}
