#include "base/user_file.h"

#include "base/error.h"
#include "base/units.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MAX_SIZE MB
#define UTF8_MARK "\xef\xbb\xbf"

static char *decode(const char *bytes, size_t size)
{
    if (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff"))
        return g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL);
    if (strlen(bytes) < size)
        return NULL;
    return g_strdup(bytes + (g_str_has_prefix(bytes, UTF8_MARK) ? strlen(UTF8_MARK) : 0));
}

char *user_file_read(const char *path, GError **error)
{
    g_autofree char *bytes = g_malloc0(MAX_SIZE + 2);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, MAX_SIZE + 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);

    char *text = NULL;
    if (cause)
        fail_usage(error, "cannot read %s: %s", path, g_strerror(cause));
    else if (size > MAX_SIZE)
        fail_usage(error, "%s is over 1 MB, too large for a file of rules", path);
    else if (!(text = decode(bytes, size)))
        fail_usage(error, "%s is not text; save it as UTF-8", path);
    return text;
}
