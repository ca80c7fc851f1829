/* What a ledger is made of, shared by its writer (ledger.c) and its readers (reading.c). */
#pragma once

#include "ledger/heaps.h"
#include "ledger/ranges.h"

struct ledger {
    GMutex lock; /* the writer alone may read without it */
    struct account account;
    struct stamp_clock clock;
    struct site_table sites;
    struct heaps heaps;
    struct ranges ranges;
};
