/* A program with no C library. It says that it is ready, and waits for its input to end. */
/* Build flags: -static -nostdlib -fno-stack-protector */
#include <sys/syscall.h>

static void system_call(long number, long first, const void *second, long third)
{
#ifdef __aarch64__
    __asm__ volatile("mov x8, %0; mov x0, %1; mov x1, %2; mov x2, %3; svc #0"
                     :
                     : "r"(number), "r"(first), "r"(second), "r"(third)
                     : "x0", "x1", "x2", "x8", "memory");
#else
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
#endif
}

void _start(void)
{
    char byte = 0;
    system_call(SYS_write, 1, "ready\n", 6);
    system_call(SYS_read, 0, &byte, 1);
    system_call(SYS_exit_group, 0, 0, 0);
}
