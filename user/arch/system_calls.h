/* What the loader needs to know about the architecture's way into the kernel. */
#pragma once

/* The kernel's function for the mmap system call. */
const char *arch_mmap_kernel_function(void);

/* Does nothing, and starts with an instruction that the kernel emulates under a uprobe. */
void arch_trial_function(void);
