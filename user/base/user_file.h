/* A small text file that the user named, such as one of rules. */
#pragma once

#include <glib.h>

/* Returns its text in UTF-8, without a byte order mark. Failure is an ERROR_USAGE. */
char *user_file_read(const char *path, GError **error);
