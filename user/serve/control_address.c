#include "serve/control_address.h"

#include "base/invoker.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>

static char *address_prefix(void)
{
    const char *group = g_getenv("NMT_BPF_GROUP");
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, group ? group : "", -1);
    return g_strdup_printf("nmt-bpf/%.16s/", digest);
}

static struct control_address address_of(const char *name)
{
    struct control_address address = {.socket.sun_family = AF_UNIX};
    g_strlcpy(address.socket.sun_path + 1, name, sizeof address.socket.sun_path - 1);
    address.length =
        offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.socket.sun_path + 1);
    return address;
}

struct control_address control_address_new(void)
{
    g_autofree char *prefix = address_prefix();
    g_autofree char *random = g_uuid_string_random();
    g_autofree char *name = g_strconcat(prefix, random, NULL);
    return address_of(name);
}

GArray *control_address_list(void)
{
    GArray *addresses = g_array_new(FALSE, FALSE, sizeof(struct control_address));
    g_autofree char *prefix = address_prefix();
    g_autofree char *table = NULL;
    if (!g_file_get_contents("/proc/net/unix", &table, NULL, NULL))
        return addresses;

    /* A listener's address also shows once for each connection to it. */
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        char *name = strstr(line, " @");
        if (name && g_str_has_prefix(name + 2, prefix) && g_hash_table_add(seen, name)) {
            struct control_address address = address_of(name + 2);
            g_array_append_val(addresses, address);
        }
    }
    return addresses;
}

bool control_peer_is_trusted(int fd, struct ucred *peer)
{
    socklen_t size = sizeof *peer;
    *peer = (struct ucred){.uid = (uid_t)-1};
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0 &&
           (peer->uid == 0 || peer->uid == geteuid() || peer->uid == invoker_get().uid);
}
