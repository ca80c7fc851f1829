/* One process as seen through /proc: its identity, files and memory. A target stays tied to the
 * process that it was opened on, even if the pid is reused. It keeps working after the main thread
 * has exited, by going through a living one. Reference counted; any thread may call anything. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct target;
typedef struct target Target;

/* Fails, with the next step, for a missing pid, a thread id, a kernel thread, a zombie, a 32-bit
 * program, or a process that we may not read. */
struct target *target_open(pid_t pid, GError **error);
struct target *target_ref(struct target *target);
void target_unref(struct target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_unref)

pid_t target_pid(const struct target *target);         /* in our pid namespace */
pid_t target_inner_pid(const struct target *target);   /* in its own */
int target_pidfd(const struct target *target);         /* borrowed; readable once it has exited */
time_t target_start_time(const struct target *target); /* by the wall clock, within a second */
bool target_has_exited(const struct target *target);

/* The main thread if it lives, else the oldest living one, else 0. */
pid_t target_living_thread(struct target *target);
/* A new array of the pid_t of every living thread. */
GArray *target_threads(struct target *target);

/* A file under /proc/PID, such as "pagemap" or "task/7/comm". -1 or NULL with errno on failure. */
int target_open_proc(struct target *target, const char *name);
char *target_read_proc(struct target *target, const char *name);
/* The value of one line of /proc/PID/status, such as "Seccomp"; 0 if there is none. */
uint64_t target_status_number(struct target *target, const char *field);

/* Opens a regular file for reading. The path, and every link on it, resolves inside the target's
 * root, also after its exit. Never blocks on a FIFO or opens a device. -1 with errno on failure. */
int target_open_file(struct target *target, const char *path);
/* The kernel shows paths from our root. Returns a new copy of such a path as the target sees it,
 * which differs under chroot. */
char *target_inner_path(struct target *target, const char *path);
/* Opens the regular file that is mapped at exactly this range, even if it is deleted. */
int target_open_mapped_file(struct target *target, uint64_t start, uint64_t end);

/* Reads all of the range or fails. This may fault pages in: check pagemap first where they might
 * not be resident. */
bool target_read_memory(struct target *target, uint64_t address, void *buffer, size_t size);

/* The inode of our own pid namespace; 0 if that is the host's. */
uint32_t own_pid_namespace(void);
