/* Finding a cgroup's directory, and the processes in it and below it. `trees` are the mount points
 * from cgroup_trees(). */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* From a directory, or from a path as /proc/PID/cgroup and systemctl show it. A new string. */
char *cgroup_tree_find(char *const *trees, const char *path, GError **error);
/* The directory of the one container whose id starts like that. A new string. */
char *cgroup_tree_find_container(char *const *trees, const char *id, GError **error);

/* Appends each pid_t, perhaps more than once. Returns how many groups were read: 0 if the
 * directory is gone. */
unsigned cgroup_tree_list(const char *directory, GArray *pids);
