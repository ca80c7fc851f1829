#include "ledger/account.h"

static bool fits(const struct ledger_budget *budget, uint64_t used, uint64_t bytes)
{
    return budget->limit == 0 || used + bytes <= budget->limit;
}

bool account_has_room(const struct account *account, uint64_t bytes)
{
    return fits(account->budget, __atomic_load_n(&account->budget->used, __ATOMIC_RELAXED), bytes);
}

bool ledger_budget_admits_site(const struct ledger_budget *budget)
{
    return fits(budget, __atomic_load_n(&budget->used, __ATOMIC_RELAXED), budget->limit / 4);
}

bool account_try_take(struct account *account, uint64_t bytes)
{
    struct ledger_budget *budget = account->budget;
    uint64_t used = __atomic_load_n(&budget->used, __ATOMIC_RELAXED);
    do {
        if (!fits(budget, used, bytes))
            return false;
    } while (!__atomic_compare_exchange_n(&budget->used, &used, used + bytes, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    account->bytes += bytes;
    return true;
}

void account_take(struct account *account, uint64_t bytes)
{
    __atomic_fetch_add(&account->budget->used, bytes, __ATOMIC_RELAXED);
    account->bytes += bytes;
}

void account_return(struct account *account, uint64_t bytes)
{
    __atomic_fetch_sub(&account->budget->used, bytes, __ATOMIC_RELAXED);
    account->bytes -= bytes;
}
