#include "target/container.h"

#include "base/error.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

/* What may stand before the id. Other groups carry it too, and are not the container: conmon's,
 * and systemd's mount units. */
static const char *const prefixes[] = {
    "", "docker-", "cri-containerd-", "nerdctl-", "crio-", "libpod-", "libpod-payload-",
};

const char *container_id_in_name(const char *name)
{
    /* Without systemd to expand it, SLICE:RUNTIME:ID stays as it is. */
    const char *colon = strrchr(name, ':');
    name = colon ? colon + 1 : name;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (!g_str_has_prefix(name, prefixes[i]))
            continue;
        const char *id = name + strlen(prefixes[i]), *end = id + strspn(id, HEX_DIGITS);
        if (end - id == CONTAINER_ID_LENGTH && (!*end || g_str_equal(end, ".scope")))
            return id;
    }
    return NULL;
}

char *container_id_in_path(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (guint i = g_strv_length(names); i-- > 0;) {
        const char *id = container_id_in_name(names[i]);
        if (id)
            return g_strndup(id, CONTAINER_ID_LENGTH);
    }
    return NULL;
}

char *container_parse_id(const char *text, GError **error)
{
    const char *scheme = strstr(text, "://");
    g_autofree char *id = g_strstrip(g_ascii_strdown(scheme ? scheme + strlen("://") : text, -1));
    size_t length = strlen(id);
    if (length && length <= CONTAINER_ID_LENGTH && strspn(id, HEX_DIGITS) == length)
        return g_steal_pointer(&id);
    fail_usage(error,
               "'%s' is not a container's id or the start of one; `docker ps`, `podman ps` and "
               "`crictl ps` show the id for a name",
               text);
    return NULL;
}
