/* G1's bitmaps, offset table and card tables, which come to several percent of the heap. */
#pragma once

#include "runtime/hotspot/vm.h"
#include "runtime/survey.h"

/* Does nothing under another collector, or without symbols. */
void g1_label_tables(const struct vm *vm, struct survey *survey);
