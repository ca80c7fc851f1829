#include "symbols/progress.h"

#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

#define WIPE_LINE "\r\033[K"

/* A line that wraps can't be wiped. */
enum {
    SUBJECT_COLUMNS = 40
};

struct progress progress_begin(void)
{
    return (struct progress){.start = g_get_monotonic_time()};
}

void progress_update(struct progress *progress)
{
    int seconds = (int)((g_get_monotonic_time() - progress->start) / G_USEC_PER_SEC);
    if (seconds < 1 || !isatty(STDERR_FILENO))
        return;
    g_autofree char *subject = text_printable(progress->subject);
    if (g_utf8_strlen(subject, -1) > SUBJECT_COLUMNS)
        *g_utf8_offset_to_pointer(subject, SUBJECT_COLUMNS) = '\0';
    fprintf(stderr, WIPE_LINE "%s %s (%ds)", progress->action, subject, seconds);
    progress->shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(WIPE_LINE, stderr);
    progress->shown = false;
}
