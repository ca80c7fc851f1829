#include "symbols/lines.h"

#include <glib.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 64 << 10
};

void lines_visit(int fd, uint64_t max_bytes, bool (*visit)(char *line, void *context),
                 void *context)
{
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    size_t held = 0;
    bool too_long = false;
    ssize_t count;
    while ((count = read(fd, buffer + held, MIN(BUFFER_BYTES - held, max_bytes))) > 0) {
        max_bytes -= count;
        char *line = buffer, *end = buffer + held + count;
        for (char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
            newline[newline > line && newline[-1] == '\r' ? -1 : 0] = '\0';
            if (!too_long && !visit(line, context))
                return;
            too_long = false;
        }
        held = end - line;
        if (held == BUFFER_BYTES) {
            too_long = true;
            held = 0;
        }
        memmove(buffer, line, held);
    }
}
