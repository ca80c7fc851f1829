/* What the loader needs to know about the architecture's way into the kernel. */
#pragma once

#include <stdint.h>

/* The kernel's function for the mmap system call. */
const char *arch_mmap_kernel_function(void);

/* Does nothing, and starts with an instruction that the kernel emulates under a uprobe. */
void arch_trial_function(void);
/* The same with one that it has to single-step. */
void arch_stepped_trial_function(void);

/* The first bytes of the code that a signal handler returns to. Neither musl nor arm64's vDSO has
 * call frame information for it. */
uint64_t arch_signal_return_code(void);
