/* Linked into the static binary only. To look up a user, its glibc would load the plugins of the
 * host's glibc, which crash in any other release. The reader of /etc/passwd is built in. */
#include <nss.h>

__attribute__((constructor)) static void look_up_users_in_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}
