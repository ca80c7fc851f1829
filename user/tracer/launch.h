/* Starts a command as the user who called sudo, with our streams and nothing else of ours.
 *
 * The probes stop the command for a moment when it loads code. Should we die just then, it must run
 * on. So its parent is a small guardian process in a process group of its own, which continues the
 * command once we are gone, and whose presence keeps the kernel from hanging up a stopped group. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct launch;

/* Call it before any thread, descriptor or signal handler is set up. The command's process exists
 * on return, and waits. */
struct launch *launch_prepare(char **command, GError **error);
pid_t launch_pid(const struct launch *launch);

/* Lets it call exec. If that fails, the error's code is the status that a shell would give. */
bool launch_go(struct launch *launch, GError **error);

/* Its exit status, 128 plus the signal that ended it, or -1 if it has not ended in time. */
int launch_status(struct launch *launch, int timeout_ms);

/* No process may be held any more. A command that was never let go does not run. */
void launch_free(struct launch *launch);
