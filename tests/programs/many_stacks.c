/* Allocates from 50,000 distinct stacks, and then leaks from one more. Each stack spells its own
 * number in hexadecimal, and the size of its block follows from that number. */
#include "steps.h"

#define STACKS 50000
#define DIGITS 4

static inline void *descend(unsigned number, unsigned digits);

#define EACH_DIGIT(F) \
    F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(a) F(b) F(c) F(d) F(e) F(f)
#define DEFINE_DIGIT(digit)                                                              \
    SITE static void *digit_##digit(unsigned number, unsigned digits)                    \
    {                                                                                    \
        return keep(digits ? descend(number, digits) : keep(malloc(16 + number % 199))); \
    }
#define NAME_DIGIT(digit) digit_##digit,

EACH_DIGIT(DEFINE_DIGIT)

static inline void *descend(unsigned number, unsigned digits)
{
    static void *(*const functions[])(unsigned, unsigned) = {EACH_DIGIT(NAME_DIGIT)};
    return functions[(number >> (4 * (digits - 1))) & 15](number, digits - 1);
}

SITE static void big_leak(void)
{
    keep(memset(keep(malloc(30000001)), 1, 30000001));
}

int main(void)
{
    checkpoint("ready");
    for (unsigned number = 0; number < STACKS; number++)
        descend(number, (unsigned)opaque(DIGITS));
    big_leak();
    checkpoint("done");
}
