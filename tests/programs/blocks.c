/* Usage: blocks COUNT SIZE [COUNT SIZE]...
 * Each step allocates and fills the next batch of blocks. One more step frees them all. */
#include "steps.h"

SITE static void **take(void **previous, size_t size)
{
    void **block = (void **)malloc(size);
    REQUIRE(block && size >= sizeof(*block));
    memset((void *)block, 1, size);
    *block = (void *)previous;
    return block;
}

int main(int argc, char **argv)
{
    void **newest = NULL;

    checkpoint("ready");
    for (int i = 1; i + 1 < argc; i += 2) {
        for (size_t count = strtoul(argv[i], NULL, 10); count > 0; count--)
            newest = take(newest, strtoul(argv[i + 1], NULL, 10));
        checkpoint("allocated newest=%p", (void *)newest);
    }
    while (newest) {
        void **previous = (void **)*newest;
        free((void *)newest);
        newest = previous;
    }
    checkpoint("freed");
}
