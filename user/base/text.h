/* Text that came from a target or a user, made safe to show. */
#pragma once

#include <glib.h>

/* Returns a new string of valid UTF-8 on one line. Invalid bytes, and the bytes of control and
 * direction-changing characters, become \xNN. */
char *text_printable(const char *text);

/* Prints one line of text_printable() to standard error. */
void text_message(const char *format, ...) G_GNUC_PRINTF(1, 2);
