#include "ledger/books.h"

#define BATCH 256
#define HEAD_BURST 8
#define REST_DISTANCE 6

struct ledger *ledger_new(struct ledger_budget *budget, uint64_t page_size)
{
    struct ledger *ledger = g_new0(struct ledger, 1);
    g_mutex_init(&ledger->lock);
    ledger->account.budget = budget;
    account_take(&ledger->account, sizeof *ledger);
    ledger->clock = STAMP_CLOCK_INIT;
    site_table_init(&ledger->sites, &ledger->account, &ledger->clock);
    heaps_init(&ledger->heaps, &ledger->sites);
    ranges_init(&ledger->ranges, &ledger->sites, page_size);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    ranges_clear(&ledger->ranges);
    heaps_clear(&ledger->heaps);
    site_table_clear(&ledger->sites);
    account_return(&ledger->account, sizeof *ledger);
    g_mutex_clear(&ledger->lock);
    g_free(ledger);
}

uint32_t ledger_site(struct ledger *ledger, const struct site_key *key)
{
    /* The stack may have been refused before the key was made. */
    if (!key->stack && !ledger_budget_admits_site(ledger->account.budget))
        ledger->sites.merged = true;
    const struct site_entry *site = site_table_find(&ledger->sites, key);
    if (!site) {
        g_mutex_lock(&ledger->lock);
        site = site_table_add(&ledger->sites, key);
        g_mutex_unlock(&ledger->lock);
    }
    return site->number;
}

static void apply(struct ledger *ledger, const struct ledger_event *event)
{
    switch ((enum ledger_event_kind)event->kind) {
    case LEDGER_ALLOCATE:
        heaps_allocate(&ledger->heaps, event);
        break;
    case LEDGER_FREE:
        heaps_free(&ledger->heaps, event);
        break;
    case LEDGER_HOLD_BLOCK:
        heaps_hold(&ledger->heaps, event);
        break;
    case LEDGER_RELEASE_BLOCK:
        heaps_release(&ledger->heaps, event->tid);
        break;
    case LEDGER_RESTORE_BLOCK:
        heaps_restore(&ledger->heaps, event->tid);
        break;
    case LEDGER_HOLD_RANGE:
        ranges_hold(&ledger->ranges, event);
        break;
    case LEDGER_RELEASE_RANGE:
        ranges_release(&ledger->ranges, event->tid);
        break;
    case LEDGER_RESTORE_RANGE:
        ranges_restore(&ledger->ranges, event->tid);
        break;
    case LEDGER_MOVE_RANGE:
        ranges_move(&ledger->ranges, event);
        break;
    case LEDGER_MAP:
        ranges_map(&ledger->ranges, event);
        break;
    case LEDGER_PROTECT:
        ranges_protect(&ledger->ranges, event);
        break;
    case LEDGER_TOUCH:
        ranges_touch(&ledger->ranges, event);
        break;
    case LEDGER_DISCARD:
        ranges_discard(&ledger->ranges, event);
        break;
    case LEDGER_LOSS:
        stamp_clock_mark_loss(&ledger->clock);
        break;
    }
}

/* In a big table, every event misses both the cache and the TLB. Heads are fetched in bursts, so
 * that the walks of the page tables overlap. The other lines follow a few at a time, since a
 * processor drops the prefetches that it has no room for. */
static void apply_batch(struct ledger *ledger, const struct ledger_event *events, size_t count)
{
    uintptr_t places[BATCH];
    heaps_locate(&ledger->heaps, events, count, places);
    size_t heads = 0, rests = 0;
    for (size_t i = 0; i < count; i++) {
        if (i % HEAD_BURST == 0)
            while (heads < MIN(count, i + 2 * HEAD_BURST))
                block_table_prefetch_head(places[heads++]);
        while (rests < MIN(count, i + REST_DISTANCE))
            block_table_prefetch_rest(places[rests++]);
        apply(ledger, &events[i]);
    }
}

void ledger_apply(struct ledger *ledger, const struct ledger_event *events, size_t count,
                  uint64_t now_ms)
{
    g_mutex_lock(&ledger->lock);
    stamp_clock_advance(&ledger->clock, now_ms);
    for (size_t done = 0; done < count; done += BATCH)
        apply_batch(ledger, &events[done], MIN(count - done, BATCH));
    g_mutex_unlock(&ledger->lock);
}
