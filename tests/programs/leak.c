/* The simplest target: each step leaks ten blocks of 1,001 bytes, and frees ten of 2,002. */
#include "steps.h"

SITE static void leak(void)
{
    keep(malloc(1001));
}

SITE static void churn(void)
{
    free(keep(malloc(2002)));
}

int main(void)
{
    checkpoint("ready");
    for (size_t blocks = 10;; blocks += 10) {
        for (size_t i = 0; i < opaque(10); i++) {
            leak();
            churn();
        }
        checkpoint("leaked blocks=%zu bytes=%zu", blocks, blocks * 1001);
    }
}
