/* Tells whether a thread's seccomp filters would let a system call through, by running them here.
 */
#pragma once

#include "inject/machine.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

/* The thread is stopped under ptrace, and has filters. Those that cannot be read allow nothing. */
bool seccomp_allows(pid_t thread, const struct system_call *call, uint64_t pc);

/* The verdict of one filter; a faulty one kills. */
uint32_t seccomp_run(const struct sock_filter *filter, size_t length,
                     const struct seccomp_data *data);
