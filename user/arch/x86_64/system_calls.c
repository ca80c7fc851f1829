#include "arch/system_calls.h"

const char *arch_mmap_kernel_function(void)
{
    return "__x64_sys_mmap";
}

__asm__(".pushsection .text\n"
        ".globl arch_trial_function\n"
        ".type arch_trial_function, @function\n"
        "arch_trial_function:\n"
        "    push %rbp\n"
        "    pop %rbp\n"
        "    ret\n"
        ".size arch_trial_function, . - arch_trial_function\n"
        ".popsection\n");
