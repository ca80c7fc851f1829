#include "snapshot/unsampled.h"

#include "analysis/categories.h"

static uint64_t scaled(uint64_t wanted, uint64_t all_wanted, uint64_t available)
{
    return all_wanted > available ? (uint64_t)((unsigned __int128)wanted * available / all_wanted)
                                  : wanted;
}

void unsampled_share_out(struct reading *reading)
{
    struct usage wanted = {0};
    for (guint i = 0; i < reading->site_count; i++)
        usage_add(&wanted, &reading->sites[i].unsampled);
    if (!wanted.reserved)
        return;
    struct usage *untraced = &categories_get(reading->process, CATEGORY_UNTRACED_HEAP)->usage;
    const struct usage available = *untraced;
    for (guint i = 0; i < reading->site_count; i++) {
        struct site_reading *site = &reading->sites[i];
        struct usage share = site->unsampled;
        share.resident = scaled(share.resident, wanted.resident, available.resident);
        share.swap = scaled(share.swap, wanted.swap, available.swap);
        share = usage_take(untraced, &share);
        site->counted.resident += share.resident;
        site->counted.swap += share.swap;
    }
    reading->block_bytes += wanted.reserved;
}
