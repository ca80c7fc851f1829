/* Plugins whose code lies at the same offsets, but whose names and frame sizes differ. */
#pragma once

#include "steps.h"

#define DEFINE_PLUGIN(name, frame_bytes, size) \
    SITE static void name(void)                \
    {                                          \
        char frame[frame_bytes];               \
        keep(frame);                           \
        keep(malloc(size));                    \
    }                                          \
    void plugin_run(void)                      \
    {                                          \
        name();                                \
        keep(NULL);                            \
    }
