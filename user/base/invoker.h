/* The user who called sudo. A launched command runs as that user, and our files belong to them. */
#pragma once

#include <sys/types.h>

struct invoker {
    uid_t uid;
    gid_t gid;
};

/* Our own real ids, unless we are root and sudo named someone else. */
struct invoker invoker_get(void);
