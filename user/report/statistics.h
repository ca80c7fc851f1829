/* How the tracer itself is doing: its tables, its unwinder, its losses and its memory. */
#pragma once

#include "report/format.h"

report_writer statistics_write;
