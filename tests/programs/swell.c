/* Each step takes and touches 8 MB more. */
#include "steps.h"

#define SIZE (8 << 20)

int main(void)
{
    for (checkpoint("ready");; checkpoint("grown"))
        keep(memset(keep(malloc(SIZE)), 1, SIZE));
}
