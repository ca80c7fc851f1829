/* A file that the user named with -f. Each report replaces it whole or not at all, never through
 * someone else's symbolic link, and it belongs to the invoker. Devices, FIFOs and /dev/stdout are
 * streams: they stay what they are, and reports follow one another in them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct report_file;

/* In the pattern, %t becomes a report's time, %n its number from 1, and %% a percent sign. Fails
 * if the file could not be written, and leaves an existing one as it is. */
struct report_file *report_file_open(const char *pattern, GError **error);
void report_file_close(struct report_file *file);

bool report_file_is_stream(const struct report_file *file);

typedef void report_file_filler(FILE *out, void *context);

bool report_file_write(struct report_file *file, int64_t unix_time_ms, report_file_filler *fill,
                       void *context, GError **error);

/* For a format that updates its file in place. Puts a new, empty file there, and returns a
 * descriptor for reading and writing it, or -1. A stream is refused, and so is a file that holds
 * anything. */
int report_file_create(const char *pattern, GError **error);

#define REPORT_PIECE_SIZE (1 << 20)

/* Writes a report in large pieces, so that an unbuffered stream costs no system call per line, and
 * a report of any length takes no more memory than one piece. Other threads' lines wait for it. */
bool report_stream_write(FILE *stream, report_file_filler *fill, void *context, GError **error);
