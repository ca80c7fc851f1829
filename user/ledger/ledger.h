/* The books of one process: events in; live blocks, regions, pages and per-site totals out.
 *
 *     uint32_t site = ledger_site(ledger, &key);
 *     struct ledger_event events[] = {
 *         {.kind = LEDGER_ALLOCATE, .site = site, .address = 0x1000, .size = 24},
 *         {.kind = LEDGER_FREE, .address = 0x1000},
 *     };
 *     ledger_apply(ledger, events, 2, now_ms);
 *
 * leaves the site with live_bytes 0, total_bytes 24 and peak_bytes 24.
 *
 * One thread writes and any may read. A reader holds the writer up for one shard's copy at most.
 * There is no I/O here. */
#pragma once

#include "base/kinds.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct stack;

struct site_key {
    const struct stack *stack; /* compared as a pointer, and never followed */
    uint32_t tid;              /* 0, with an empty name, unless sites are split by thread */
    uint32_t sample_bytes;     /* if not 0, its blocks are samples and its totals are estimates */
    char thread_name[16];
    uint16_t cache;    /* tells the kernel's caches apart */
    uint8_t kind;      /* enum site_kind */
    uint8_t heap;      /* 0, or the pool that its blocks are carved from */
    uint8_t allocator; /* index among the process's allocators */
    uint8_t tag;       /* a runtime's own class for the call; 0 for none */
    bool in_allocator; /* a mapping or a touch made inside a call to a general allocator */
};

/* Both ends of a range round up to a page, as they do for brk; a touch covers every page that it
 * overlaps. What is held aside still counts as live, and a new hold releases a stale one. */
enum ledger_event_kind {
    LEDGER_ALLOCATE, /* site, address, size. A block that was live there had its free missed. */
    LEDGER_FREE,     /* heap, address */
    /* A call that gives memory up is reported at its entry, before another thread can be handed the
     * address, and again at its end. Meanwhile the memory is held aside for the calling thread. */
    LEDGER_HOLD_BLOCK,    /* tid, heap, address. Repeating it is harmless. */
    LEDGER_HOLD_RANGE,    /* tid, address, size: the regions and pages in it */
    LEDGER_RELEASE_BLOCK, /* tid: the call succeeded */
    LEDGER_RESTORE_BLOCK, /* tid: the call failed */
    LEDGER_RELEASE_RANGE, /* tid; a thread can hold a block and a range at once */
    LEDGER_RESTORE_RANGE, /* tid */
    /* tid, site, address, size: mremap succeeded. Held regions and pages move to the address and
     * keep their sites; what is beyond the held size, or had no region, goes to this site. */
    LEDGER_MOVE_RANGE,
    LEDGER_MAP,     /* site, address, size, accessible. It replaces the regions and pages there. */
    LEDGER_PROTECT, /* address, size, accessible */
    LEDGER_TOUCH,   /* site, address, size: charges those pages that have no site yet */
    LEDGER_DISCARD, /* address, size: the pages lose their sites */
    LEDGER_LOSS,    /* frees may have been lost: every block that is live now is in doubt */
};

struct ledger_event {
    uint8_t kind;
    uint8_t heap;
    bool accessible;
    uint32_t site;
    uint32_t tid;
    uint64_t address, size;
};

struct site_totals {
    struct site_key key;
    uint64_t live_bytes, live_count; /* of blocks, pages, or separate stretches of regions */
    uint64_t total_bytes, total_count;
    uint64_t peak_bytes;
    uint64_t accessible_bytes;            /* of a mapping site's live bytes */
    uint64_t doubtful_bytes;              /* live bytes from before the last loss */
    double live_variance, total_variance; /* of the estimates of bytes */
};

struct block {
    uint64_t address, size;
    uint64_t birth_ms; /* coarse */
    uint32_t site;
};

/* A region, or a run of pages with one site. */
struct span {
    uint64_t start, end;
    uint64_t birth_ms; /* regions only */
    uint32_t site;
    bool accessible;
};

struct ledger_statistics {
    uint64_t blocks, block_slots, regions, pages, sites;
    uint64_t unknown_frees; /* of blocks that we never saw allocated */
    uint64_t missed_frees;  /* an address was handed out while we had it as live */
    uint64_t refused;       /* events not booked because the budget was spent */
    uint64_t memory_bytes;
    bool sites_merged; /* some keys had to share a site */
};

/* The memory that all ledgers together may take; a limit of 0 is none. Ledgers update used
 * atomically. An event that gives memory up is never refused, so used can pass the limit a little.
 */
struct ledger_budget {
    uint64_t limit, used;
};

/* A site's names, history and place in reports take far more than its line in the books, so it is
 * charged this too. */
#define SITE_REPORT_COST 2048

/* Sites leave a quarter of the budget, so that blocks still count when stacks no longer do. */
bool ledger_budget_admits_site(const struct ledger_budget *budget);

struct ledger;

/* The budget must outlive the ledger. An empty ledger takes a few kilobytes. */
struct ledger *ledger_new(struct ledger_budget *budget, uint64_t page_size);
void ledger_free(struct ledger *ledger);

/* Sites are numbered from 0 in order of first appearance, and keep their numbers. Once the budget
 * admits no more, new keys that differ only in stack, thread or allocator share one site, whose
 * stack is NULL. Only the writer may call these two. */
uint32_t ledger_site(struct ledger *ledger, const struct site_key *key);
void ledger_apply(struct ledger *ledger, const struct ledger_event *events, size_t count,
                  uint64_t now_ms);

/* The totals at one position in the stream of events. It copies no blocks. */
struct ledger_cut {
    GArray *sites;   /* struct site_totals, by site number */
    GArray *regions; /* struct span, in address order */
    struct ledger_statistics statistics;
};

void ledger_cut(struct ledger *ledger, struct ledger_cut *cut);
void ledger_cut_clear(struct ledger_cut *cut);

/* Each copies a bounded part under the lock and calls visit outside it, until all is seen. Events
 * go on meanwhile, so a site may be newer than the last cut. Blocks come in no order, and one that
 * stays live throughout comes exactly once. Runs of pages come in address order, without those
 * held aside. */
void ledger_visit_blocks(struct ledger *ledger,
                         void (*visit)(const struct block *blocks, size_t count, void *context),
                         void *context);
void ledger_visit_pages(struct ledger *ledger,
                        void (*visit)(const struct span *runs, size_t count, void *context),
                        void *context);
