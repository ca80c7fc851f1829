/* A program with no C library. It says that it is ready, and waits for its input to end. */
/* Build flags: -static -nostdlib -fno-stack-protector */
#include <sys/syscall.h>

static void system_call(long number, long first, const void *second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
}

void _start(void)
{
    char byte = 0;
    system_call(SYS_write, 1, "ready\n", 6);
    system_call(SYS_read, 0, &byte, 1);
    system_call(SYS_exit_group, 0, 0, 0);
}
