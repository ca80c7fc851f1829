#include "arch/system_calls.h"

const char *arch_mmap_kernel_function(void)
{
    return "__x64_sys_mmap";
}

uint64_t arch_signal_return_code(void)
{
    return 0x0f0000000fc0c748; /* mov $15, %rax; syscall */
}

__asm__(".pushsection .text\n"
        ".globl arch_trial_function\n"
        ".type arch_trial_function, @function\n"
        "arch_trial_function:\n"
        "    push %rbp\n"
        "    pop %rbp\n"
        "    ret\n"
        ".size arch_trial_function, . - arch_trial_function\n"
        ".globl arch_stepped_trial_function\n"
        "arch_stepped_trial_function:\n"
        "    mov %rdi, %rax\n"
        "    ret\n"
        ".popsection\n");
