#include "base/invoker.h"

#include <glib.h>
#include <stdint.h>
#include <unistd.h>

static gboolean id_from_environment(const char *name, guint64 *id)
{
    const char *text = g_getenv(name);
    return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, id, NULL);
}

struct invoker invoker_get(void)
{
    guint64 uid, gid;
    if (getuid() == 0 && id_from_environment("SUDO_UID", &uid) &&
        id_from_environment("SUDO_GID", &gid))
        return (struct invoker){(uid_t)uid, (gid_t)gid};
    return (struct invoker){getuid(), getgid()};
}
