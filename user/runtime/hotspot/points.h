/* The places to probe in libjvm.so. */
#pragma once

#include "allocators/allocators.h"

/* Appends struct probe_point: none for another module, or for a stripped one. */
void points_find(const struct module *library, GArray *points);
