/* Writes the reader's records to standard output. */
#pragma once

#include "symbols/reader/reader.h"

/* The function and the file may be NULL. */
void reply_frame(enum record_kind kind, size_t index, const char *function, const char *file,
                 uint32_t line);
void reply_problem(const char *format, ...) G_GNUC_PRINTF(1, 2);
void reply_pass_end(void);
