/* Containers, as their runtimes name them in cgroup paths. No runtime is asked. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CONTAINER_ID_LENGTH 64
#define CONTAINER_SHORT_ID_LENGTH 12

/* Where the id starts in one part of a path, if that is a container's own group; else NULL. */
const char *container_id_in_name(const char *name);
/* The id of the innermost container on the path, as a new string; or NULL. */
char *container_id_in_path(const char *path);

/* An id or its start, as a user or kubectl gives it, into a new string. Else an ERROR_USAGE. */
char *container_parse_id(const char *text, GError **error);
