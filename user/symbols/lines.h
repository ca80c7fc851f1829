/* The lines of a large, untrusted text file, in constant memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Visits each line from the descriptor's position, without its LF or CRLF, until visit returns
 * false or max_bytes have been read. It skips a line over 64 KB, and a last one with no end, which
 * is still being written. */
void lines_visit(int fd, uint64_t max_bytes, bool (*visit)(char *line, void *context),
                 void *context);
