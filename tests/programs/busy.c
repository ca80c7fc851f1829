/* Leaks a little, then allocates and frees as fast as it can until the test steps it on. */
#include "steps.h"

#include <poll.h>

SITE static void *early_leak(void)
{
    return keep(malloc(1009));
}

int main(void)
{
    void *blocks[7] = {0};
    checkpoint("ready");
    for (size_t i = 0; i < opaque(COUNT_OF(blocks)); i++)
        blocks[i] = early_leak();
    checkpoint("leaked");
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0)
        for (int i = 0; i < 1000; i++)
            free(keep(malloc(64)));
    for (size_t i = 0; i < opaque(COUNT_OF(blocks)); i++)
        free(blocks[i]);
    checkpoint("freed");
}
