#include "report/place.h"

#include "base/error.h"
#include "base/invoker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as in the kernel */

bool place_owner_is_trusted(const struct stat *status)
{
    return status->st_uid == 0 || status->st_uid == invoker_get().uid;
}

static bool enter(struct place *place, const char *name, int flags, GError **error)
{
    int directory = openat(place->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
    if (directory < 0)
        return fail(error, "directory '%s': %s", name, g_strerror(errno));
    if (place->directory >= 0)
        close(place->directory);
    place->directory = directory;
    return true;
}

static bool is_our_descriptor_table(int directory)
{
    struct stat here, ours;
    return fstat(directory, &here) == 0 && stat("/proc/self/fd", &ours) == 0 &&
           here.st_dev == ours.st_dev && here.st_ino == ours.st_ino;
}

/* Looks at place->name. The owner and the text of a link come from one descriptor, so the link
 * cannot be swapped in between. *link stays NULL for anything else. */
static bool examine(struct place *place, char **link, GError **error)
{
    int entry = openat(place->directory, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    place->exists = entry >= 0;
    if (entry < 0)
        return errno == ENOENT || fail(error, "%s", g_strerror(errno));

    char text[PATH_MAX];
    bool is_link = fstat(entry, &place->status) == 0 && S_ISLNK(place->status.st_mode);
    ssize_t length = is_link ? readlinkat(entry, "", text, sizeof text) : 0;
    close(entry);
    if (!is_link)
        return true;
    if (!place_owner_is_trusted(&place->status))
        return fail(error, "'%s' is a symbolic link that belongs to user %u; choose another path",
                    place->name, place->status.st_uid);
    if (length <= 0)
        return fail(error, "the link '%s' cannot be read", place->name);
    *link = g_strndup(text, (size_t)length);
    return true;
}

static bool walk(struct place *place, GString *rest, GError **error)
{
    for (int links = 0; links <= MAX_LINKS;) {
        if (rest->str[0] == '/' && !enter(place, "/", 0, error))
            return false;
        g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));
        size_t length = strcspn(rest->str, "/");
        if (length == 0)
            return fail(error, "it is a directory; add a file name");
        g_free(place->name);
        place->name = g_strndup(rest->str, length);
        g_string_erase(rest, 0, (gssize)length);

        g_autofree char *link = NULL;
        if (!examine(place, &link, error))
            return false;
        if (link && rest->len == 0 && is_our_descriptor_table(place->directory)) {
            place->descriptor = (int)strtol(place->name, NULL, 10);
            return true;
        }
        if (link) {
            g_string_prepend(rest, link);
            links++;
        } else if (rest->len == 0) {
            return true;
        } else if (enter(place, place->name, O_NOFOLLOW, error)) {
            g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));
        } else {
            return false;
        }
    }
    return fail(error, "%s", g_strerror(ELOOP));
}

bool place_find(const char *path, struct place *place, GError **error)
{
    *place = (struct place){.directory = AT_FDCWD, .descriptor = -1};
    g_autoptr(GString) rest = g_string_new(path);
    if ((path[0] == '/' || enter(place, ".", 0, error)) && walk(place, rest, error))
        return true;
    place_clear(place);
    return false;
}

void place_clear(struct place *place)
{
    if (place->directory >= 0)
        close(place->directory);
    place->directory = -1;
    g_clear_pointer(&place->name, g_free);
}
