/* One ledger's share of the budget. */
#pragma once

#include "ledger/ledger.h"

struct account {
    struct ledger_budget *budget;
    uint64_t bytes;
};

/* What a node of a GTree or a slot of a GHashTable adds to an item, with malloc's headers. */
#define CONTAINER_OVERHEAD 64

/* Takes the bytes only if they fit within the limit. */
bool account_try_take(struct account *account, uint64_t bytes);
/* For what can't be refused without making a figure wrong, such as the split of a region. */
void account_take(struct account *account, uint64_t bytes);
void account_return(struct account *account, uint64_t bytes);
bool account_has_room(const struct account *account, uint64_t bytes);
