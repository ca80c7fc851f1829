/* A program may be run through a link whose name is nothing like its file's, as redis-server is a
 * link to redis-check-rdb. People know it by the link, so its frames take that name. */
#pragma once

#include "snapshot/frame.h"
#include "target/target.h"

struct link_name;

/* NULL if the process has no such name. The modules are struct loaded_module, or NULL. */
struct link_name *link_name_find(struct target *target, const GArray *modules);
void link_name_free(struct link_name *link);

/* Takes the backtrace over, and returns a new reference. The link may be NULL. */
struct backtrace *link_name_apply(struct link_name *link, struct backtrace *backtrace);
