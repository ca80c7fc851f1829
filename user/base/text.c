#include "base/text.h"

#include <stdbool.h>
#include <stdio.h>

static bool is_shown_as_is(gunichar character)
{
    if (!g_unichar_validate(character))
        return false;
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_printable(const char *text)
{
    GString *shown = g_string_new(NULL);
    while (*text) {
        if (g_ascii_isprint(*text)) {
            g_string_append_c(shown, *text++);
        } else if (is_shown_as_is(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);
            g_string_append_len(shown, text, next - text);
            text = next;
        } else {
            g_string_append_printf(shown, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(shown, FALSE);
}

void text_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *shown = text_printable(raw);
    fprintf(stderr, "%s\n", shown);
}
