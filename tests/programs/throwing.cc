/* C++ allocation, with exceptions that pass through the allocator's entry points. */
#include "steps.h"

#include <new>
#include <vector>

namespace shop
{
SITE static int *f()
{
    return new int;
}

struct Basket {
    std::vector<long> items;

    SITE void fill()
    {
        items.reserve(501);
    }
};
} // namespace shop

SITE static int count_refusals()
{
    int caught = 0;
    for (int i = 0; i < 100; i++) {
        try {
            keep(operator new(opaque(static_cast<size_t>(1) << 60)));
        } catch (const std::bad_alloc &) {
            caught++;
        }
    }
    return caught;
}

int main()
{
    checkpoint("ready");
    const int caught = count_refusals();
    keep(shop::f());
    shop::Basket basket;
    basket.fill();
    checkpoint("done caught=%d", caught);
}
