/* The one way to fail: return false or NULL and set a GError, whose message says what failed, why,
 * and what to do next. The code becomes the exit status. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define NMT_ERROR g_quark_from_static_string("nmt-bpf")

enum error_code {
    ERROR_FAILED = 1,
    ERROR_USAGE = 2,
};

/* Both set *error, if error is not NULL, and return false. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
