/* The parts of the text report. Each returns whether it marked a figure as an estimate. */
#pragma once

#include "report/format.h"

#define ESTIMATE_MARK "~"
#define TEXT_WIDTH 100

bool text_write_categories(FILE *out, const struct process_snapshot *process,
                           const struct report_options *options);
bool text_write_sites(FILE *out, const struct process_snapshot *process,
                      const struct report_options *options);

/* Prints untrusted text, padded or cut to a number of columns. */
void text_write_cell(FILE *out, const char *text, int width);
