/* The kernel's ledger. There is one for the whole machine, since a block may be freed by anyone and
 * may outlive the process that it was allocated for. The booking thread writes, and one other
 * thread may read. */
#pragma once

#include "kernel_events.h"
#include "ledger/ledger.h"
#include "unwind/unwinder.h"

/* What the ledger does not keep about a site. */
struct kernel_site {
    const char *cache; /* see cache_name() */
    pid_t last_pid;    /* of the process that it last allocated for, or 0 */
    /* Whose files name its frames in user space: a reference for the first reader, else NULL. */
    struct target *target;
};

struct kernel_books;

/* The probes' state and the budget must outlive the books. */
struct kernel_books *kernel_books_new(const struct kernel_state *state,
                                      struct ledger_budget *budget, bool split_threads);
void kernel_books_free(struct kernel_books *books);

static inline bool is_kernel_event(const struct event_header *event)
{
    return event->kind == EVENT_KERNEL_ALLOCATE || event->kind == EVENT_KERNEL_FREE ||
           (event->kind == EVENT_SITE &&
            ((const struct site_event *)event)->facts.source == SOURCE_KERNEL);
}

/* The unwinder and the target are those of the event's slot, or NULL if it has none. */
void kernel_books_enter(struct kernel_books *books, const struct event_header *event,
                        struct unwinder *unwinder, struct target *target);
/* Books what was entered. losses is as in struct batch. */
void kernel_books_flush(struct kernel_books *books, uint64_t now_ms, uint64_t losses);

struct ledger *kernel_books_ledger(const struct kernel_books *books);
struct kernel_site kernel_books_site(struct kernel_books *books, uint32_t number);
uint64_t kernel_books_events(const struct kernel_books *books);
