#include "arch/system_calls.h"

const char *arch_mmap_kernel_function(void)
{
    return "__arm64_sys_mmap";
}

uint64_t arch_signal_return_code(void)
{
    return 0xd4000001d2801168; /* mov x8, #139; svc #0 */
}

__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl arch_trial_function\n"
        ".type arch_trial_function, %function\n"
        "arch_trial_function:\n"
        "    adr x9, .\n"
        "    ret\n"
        ".size arch_trial_function, . - arch_trial_function\n"
        ".globl arch_stepped_trial_function\n"
        "arch_stepped_trial_function:\n"
        "    mov x9, x0\n"
        "    ret\n"
        ".popsection\n");
