/* The parts of the text report. Each returns whether it marked a figure as an estimate. */
#pragma once

#include "report/format.h"

#define ESTIMATE_MARK "~"
#define TEXT_WIDTH 100

bool text_write_categories(FILE *out, const struct process_snapshot *process,
                           const struct report_options *options);
bool text_write_sites(FILE *out, const struct process_snapshot *process,
                      const struct report_options *options);
/* In place of both, when there is a baseline. */
bool text_write_difference(FILE *out, const struct process_snapshot *process,
                           const struct report_options *options);

/* Unless `whole`, about that many frames around the site's origin. */
void text_write_stack(FILE *out, const struct site *site, bool whole, uint32_t frames);

/* What comes before the processes, if the snapshot has a scope. */
void text_write_scope(FILE *out, const struct snapshot *snapshot,
                      const struct report_options *options);

/* Prints untrusted text after the label, wrapped to the report's width. */
void text_write_paragraph(FILE *out, const char *label, const char *sentence);
/* Prints untrusted text, padded or cut to a number of columns. */
void text_write_cell(FILE *out, const char *text, int width);
