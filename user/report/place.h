/* Where a path that we were asked to write leads. We run as root, so a symbolic link anywhere on
 * the way is followed only if it belongs to root or to the invoker. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

struct place {
    int directory; /* an O_PATH descriptor */
    char *name;    /* in that directory; it was not a link when we looked */
    bool exists;
    struct stat status; /* if it exists */
    int descriptor;     /* the one of ours that /dev/stdout or /dev/fd/N names, or -1 */
};

/* Errors give the cause alone, for the caller to put the path before. */
bool place_find(const char *path, struct place *place, GError **error);
void place_clear(struct place *place);

bool place_owner_is_trusted(const struct stat *status);
