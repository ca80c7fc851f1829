#include "symbols/reader/reply.h"

static uint16_t text_size(const char *text)
{
    return text ? strnlen(text, MAX_RECORD_TEXT) : 0;
}

void reply_frame(enum record_kind kind, size_t index, const char *function, const char *file,
                 uint32_t line)
{
    struct record record = {kind, index, line, text_size(function), text_size(file)};
    fwrite(&record, sizeof record, 1, stdout);
    fwrite(function ? function : "", 1, record.text_size, stdout);
    fwrite(file ? file : "", 1, record.file_size, stdout);
}

void reply_problem(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    reply_frame(RECORD_PROBLEM, 0, problem, NULL, 0);
}

void reply_pass_end(void)
{
    reply_frame(RECORD_PASS_END, 0, NULL, NULL, 0);
    fflush(stdout);
}
