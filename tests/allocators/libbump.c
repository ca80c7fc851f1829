/* The least that can replace malloc: no valloc, no memalign, and nothing is ever reused. Built with
 * NO_FREE, it does not even look like an allocator. */
#include <stdatomic.h>
#include <stddef.h>

static _Alignas(16) char memory[16 << 20];
static atomic_size_t used;

void *malloc(size_t size)
{
    size_t start = atomic_fetch_add(&used, (size + 16) & ~(size_t)15);
    return size < sizeof(memory) && start < sizeof(memory) - size ? memory + start : NULL;
}

#ifdef NO_FREE
#define free ignore
#endif

void free(void *block)
{
    (void)block;
}
