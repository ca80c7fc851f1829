#include "symbols/addresses.h"

size_t addresses_from(struct addresses addresses, uint64_t address)
{
    size_t low = 0, high = addresses.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (addresses.values[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct index_span addresses_within(struct addresses addresses, uint64_t start, uint64_t size)
{
    if (start + size < start)
        return (struct index_span){0};
    return (struct index_span){addresses_from(addresses, start),
                               addresses_from(addresses, start + size)};
}
