/* What is growing, in words. */
#pragma once

#include "analysis/causes.h"

/* Appends a sentence on the fastest cause, and on the next if that matters too. The last has no
 * full stop. There must be a cause. */
void leak_words_append(GString *text, const struct process_snapshot *process, const GArray *causes);
