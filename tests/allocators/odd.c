/* Allocators that nobody has heard of, and a pool. All hand out pieces of one static array. */
#include "../programs/steps.h"

static char memory[1 << 20];
static size_t used;

SITE void *take(size_t size)
{
    void *block = memory + used;
    used += size;
    return block;
}

void *call_first_malloc(size_t size);
void call_first_free(void *block);
void *loop_malloc(size_t size);
void loop_free(void *block);

#define FUNCTION(name, code)                                                          \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", %function;" #name \
            ": .cfi_startproc;" code "; .cfi_endproc; .size " #name ", . - " #name    \
            "; .popsection")

#ifdef __aarch64__
/* A return probe set at the call would change a link register that has been saved already. */
FUNCTION(call_first_malloc, "bti c; str x30, [sp, #-16]!; .cfi_adjust_cfa_offset 16;"
                            ".cfi_offset 30, -16; bl take; ldr x30, [sp], #16; ret");
FUNCTION(call_first_free, "str x30, [sp, #-16]!; mov x0, #0; bl take; ldr x30, [sp], #16; ret");

/* A probe at the branch would be passed a hundred times, and see another argument each time. */
#define LOOP "mov w9, #100; 1: subs w9, w9, #1; b.eq 2f; add x0, x0, #1; b 1b; 2:"
FUNCTION(loop_malloc, LOOP "b take");
FUNCTION(loop_free, LOOP "ret");
#else
/* A return probe set at the call would replace the wrong word of the stack. */
FUNCTION(call_first_malloc, "sub $8, %rsp; .cfi_adjust_cfa_offset 8; call take;"
                            "add $8, %rsp; .cfi_adjust_cfa_offset -8; ret");
FUNCTION(call_first_free, "sub $8, %rsp; xor %edi, %edi; call take; add $8, %rsp; ret");

/* A probe at the branch would be passed a hundred times, and see another argument each time. */
FUNCTION(loop_malloc, "mov $100, %eax; 1: dec %eax; jz 2f; inc %rdi; jmp 1b; 2: jmp take");
FUNCTION(loop_free, "mov $100, %eax; 1: dec %eax; jz 2f; inc %rdi; jmp 1b; 2: ret");
#endif

SITE static void *call_first(void)
{
    return keep(call_first_malloc(1001));
}

SITE static void *loop(void)
{
    return keep(loop_malloc(1));
}

static void shapes(void)
{
    for (size_t i = 0; i < opaque(10); i++) {
        void *first = call_first(), *second = loop();
        if (i >= 3) {
            call_first_free(first);
            loop_free(second);
        }
    }
}

struct pool {
    char *next;
};

/* The first block has the address of the malloc block that it is cut from. */
SITE void *pool_get(struct pool *pool, size_t size)
{
    if (!pool->next)
        pool->next = malloc(70007);
    pool->next += size;
    return pool->next - size;
}

SITE void pool_put(struct pool *pool, void *block)
{
    keep(pool);
    keep(block);
}

SITE static void *from_pool(struct pool *pool)
{
    return keep(pool_get(pool, 303));
}

static void pooled(void)
{
    static struct pool pool;
    for (size_t i = 0; i < opaque(10); i++) {
        void *block = from_pool(&pool);
        if (i < 6)
            pool_put(&pool, block);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scenario scenarios[] = {{"shapes", shapes}, {"pool", pooled}};
    return run_scenario(argv, scenarios, COUNT_OF(scenarios));
}
