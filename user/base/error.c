#include "base/error.h"

static G_GNUC_PRINTF(3, 0) void set_error(GError **error, enum error_code code, const char *format,
                                          va_list arguments)
{
    g_propagate_error(error, g_error_new_valist(NMT_ERROR, (int)code, format, arguments));
}

bool fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_usage(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(error, ERROR_USAGE, format, arguments);
    va_end(arguments);
    return false;
}
