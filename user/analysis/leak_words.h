/* What is growing, in words. */
#pragma once

#include "analysis/suspects.h"

/* Appends a sentence on the fastest suspect, and on the next if that matters too. The last has no
 * full stop. There must be a suspect. */
void leak_words_append(GString *text, const struct process_snapshot *process,
                       const GArray *suspects);
