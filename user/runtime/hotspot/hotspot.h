/* HotSpot, the JVM of OpenJDK 8 and later: NMT's categories, and Java frames. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type HOTSPOT_RUNTIME;
