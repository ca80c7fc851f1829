/* Allocates through code that it writes at run time, and prints where that code is. */
#include "steps.h"

#include <sys/mman.h>

#ifdef __aarch64__
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#endif

SITE static void leak(void)
{
    keep(malloc(3003));
}

int main(void)
{
    checkpoint("ready");
    void *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    memcpy(page, code, sizeof(code));
    __builtin___clear_cache(page, (char *)page + sizeof(code));
    ((void (*)(void (*)(void)))page)(leak);
    checkpoint("done start=%zu size=%zu", (size_t)page, sizeof(code));
}
