/* Leaks that are known and accepted, in LeakSanitizer's form:
 *
 *     # a comment
 *     leak:^parse_*_header$
 *
 * A pattern matches any part of the function, source file or module of any frame. A star stands
 * for any text, and ^ and $ tie the pattern to the start and the end. */
#pragma once

#include "snapshot/frame.h"

struct suppressions;

/* An error is an ERROR_USAGE, and names the line. */
struct suppressions *suppressions_load(const char *path, GError **error);
struct suppressions *suppressions_parse(const char *name, const char *text, GError **error);
void suppressions_free(struct suppressions *suppressions);

bool suppressions_match(struct suppressions *suppressions, const struct backtrace *backtrace);
