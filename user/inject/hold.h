/* Stops threads of a process under ptrace while a function runs, and lets them go on as if nothing
 * had happened. The function runs on a thread made for it, whose end releases whatever is still
 * attached. So does our death, and no signal is lost either way. */
#pragma once

#include "inject/outcome.h"
#include "inject/waits.h"

typedef enum outcome held_work(void *context, GError **error);

/* The thread is at the stop that hold_again() makes when the work begins, and must be at its end.
 */
enum outcome hold_one(struct target *target, const struct waiter *waiter, held_work *work,
                      void *context, GError **error);

/* No thread runs code of its own during the work, except one that was asleep in a call that a stop
 * would disturb, and wakes just then. */
enum outcome hold_all(struct target *target, held_work *work, void *context, GError **error);

/* For the work's use. Each resumes a stopped thread, and fails if it dies or takes too long. */

/* Stops it at the next entry to a system call or exit from one. */
bool hold_step(pid_t thread);
/* Stops it before it runs any code, at the point where the kernel restarts calls. */
bool hold_again(pid_t thread);
