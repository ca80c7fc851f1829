/* Once brk has failed, as when V8 reserves the addresses above it, the main arena goes on in
 * mappings that nothing lists. Each is a run of chunks from the start of a page to a fence or to
 * the arena's top, so they are searched for until the arena's size is met. */
#include "runtime/glibc/private.h"

#include <sys/mman.h>

/* Pages looked at: a gigabyte's worth, in about half a second. */
#define MAX_TRIES (1 << 18)

struct search {
    struct glibc *glibc;
    struct survey *survey;
    uint64_t top, missing;
    unsigned tries;
};

/* Returns the run that holds the address, or NULL. */
static const struct segment *run_at(const struct glibc *glibc, uint64_t address)
{
    return glibc_segment(glibc->scattered, address);
}

static void insert_run(GArray *runs, const struct segment *run)
{
    guint index = runs->len;
    while (index && g_array_index(runs, struct segment, index - 1).start > run->start)
        index--;
    g_array_insert_vals(runs, index, run, 1);
}

/* Returns where the run that starts with this chunk ends, or 0 if there is none. */
static uint64_t try_run(struct search *search, uint64_t first)
{
    uint64_t header[2];
    if (!residency_read(search->survey->residency, first, header, sizeof header) || header[0] ||
        (header[1] & (CHUNK_ALIGNMENT - 1)) != PREVIOUS_IN_USE)
        return 0;
    uint64_t start = page_floor(first);
    uint64_t end = glibc_follow_chunks(search->survey->residency, first,
                                       page_ceiling(first + search->missing), search->top);
    if (!end || run_at(search->glibc, end - 1) ||
        !glibc_is_anonymous(search->survey->mappings, page_ceiling(first), end))
        return 0;
    struct segment run = {start, end, first,
                          end,   end, .has_top = first <= search->top && search->top < end};
    insert_run(search->glibc->scattered, &run);
    search->missing -= MIN(search->missing, end - first);
    return end;
}

/* A run that has its fence never changes its bounds, so only the one with the top is read again. */
static void resume(struct search *search)
{
    GArray *runs = search->glibc->scattered;
    uint64_t open = 0;
    for (guint i = runs->len; i-- > 0;) {
        const struct segment *run = &g_array_index(runs, struct segment, i);
        if (run->has_top) {
            open = run->first;
            g_array_remove_index(runs, i);
        } else {
            search->missing -= MIN(search->missing, run->end - run->first);
        }
    }
    if (open)
        try_run(search, open);
}

static void search_mapping(struct search *search, const struct mapping *mapping)
{
    if (mapping->inode || !(mapping->protection & PROT_WRITE) || !mapping->resident)
        return;
    for (uint64_t at = mapping->start; at < mapping->end && search->tries < MAX_TRIES;) {
        if (search->missing < (uint64_t)getpagesize())
            return;
        const struct segment *known =
            run_at(search->glibc, at) ?: glibc_segment(search->glibc->segments, at);
        search->tries += !known;
        uint64_t end = known ? known->limit : try_run(search, at);
        at = end ?: residency_next(search->survey->residency, at + getpagesize());
    }
}

bool glibc_starts_run(struct glibc *glibc, uint64_t address)
{
    const struct segment *run = run_at(glibc, address);
    return run && run->first - address < CHUNK_ALIGNMENT;
}

void glibc_find_scattered(struct glibc *glibc, struct survey *survey, const GArray *hints,
                          uint64_t top, uint64_t system_bytes)
{
    struct search search = {glibc, survey, top, system_bytes, 0};
    resume(&search);
    for (guint i = 0; i < hints->len; i++) {
        uint64_t first = g_array_index(hints, uint64_t, i);
        if (!run_at(glibc, first))
            try_run(&search, first);
    }
    for (guint i = survey->mappings->len; i-- > 0;)
        search_mapping(&search, &g_array_index(survey->mappings, struct mapping, i));
    g_array_append_vals(glibc->segments, glibc->scattered->data, glibc->scattered->len);
}
