#include "snapshot/charges.h"

#include "analysis/categories.h"
#include "base/sampling.h"
#include "base/units.h"
#include "snapshot/heap_tally.h"

/* What one entry of the second level of page tables covers. */
#define HUGE_PAGE_SIZE ((uint64_t)getpagesize() * getpagesize() / sizeof(uint64_t))

static void weight_add(struct weight *weight, uint64_t resident, uint64_t swap)
{
    weight->resident += resident;
    weight->swap += swap;
}

static const struct site_key *key_of(const struct charges *charges, uint32_t site)
{
    return &g_array_index(charges->request->cut->sites, struct site_totals, site).key;
}

/* The next piece that overlaps a range, from *index on; NULL after the last. */
static struct piece *next_piece(const struct charges *charges, guint *index, uint64_t end)
{
    if (*index >= charges->pieces->len)
        return NULL;
    struct piece *piece = &g_array_index(charges->pieces, struct piece, (*index)++);
    return piece->entry.start < end ? piece : NULL;
}

static struct usage weigh_within(const struct charges *charges, const struct piece *piece,
                                 uint64_t start, uint64_t end)
{
    start = MAX(start, piece->entry.start);
    end = MIN(end, piece->entry.end);
    struct weight weight = residency_weigh(charges->residency, start, end);
    return (struct usage){end - start, end - start, weight.resident, weight.swap};
}

/* What a sampled block stands for, beyond itself. */
static struct usage unsampled_like(const struct usage *usage, double weight)
{
    return (struct usage){sampling_scale(usage->reserved, weight) - usage->reserved,
                          sampling_scale(usage->committed, weight) - usage->committed,
                          sampling_scale(usage->resident, weight) - usage->resident,
                          sampling_scale(usage->swap, weight) - usage->swap};
}

static void charge_block(struct charges *charges, const struct block *block)
{
    struct site_reading *site = &charges->reading->sites[block->site];
    bool shown = census_is_old_enough(charges->request->census, block->birth_ms);
    bool pooled = key_of(charges, block->site)->heap != 0;
    double weight = sampling_weight(block->size, key_of(charges, block->site)->sample_bytes);
    uint64_t end = block->address + block->size;
    guint index = layout_find(charges->pieces, block->address);
    for (struct piece *piece; (piece = next_piece(charges, &index, end));) {
        struct usage usage = weigh_within(charges, piece, block->address, end);
        if (!pooled) {
            usage = usage_take(&piece->left, &usage);
            piece->has_blocks = true;
            if (piece->heap)
                heap_note_block(piece->heap, block, &usage);
            weight_add(&site->counted, usage.resident, usage.swap);
            charges->reading->block_bytes += usage.reserved;
        }
        if (weight > 1) {
            struct usage others = unsampled_like(&usage, weight);
            usage_add(&usage, &others);
            if (!pooled)
                usage_add(&site->unsampled, &others);
        }
        if (shown)
            weight_add(&site->weight, usage.resident, usage.swap);
    }
}

static void visit_blocks(const struct block *blocks, size_t count, void *context)
{
    struct charges *charges = context;
    census_add_blocks(blocks, count, charges->request->census);
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].site < charges->reading->site_count)
            charge_block(charges, &blocks[i]);
    }
}

void charge_blocks(struct charges *charges)
{
    ledger_visit_blocks(charges->request->observation->ledger, visit_blocks, charges);
}

/* A site's memory may lie in several categories. It is listed under the one that has the most. */
struct placement {
    const char *category;
    uint64_t lead; /* over all the others, as in Boyer and Moore's majority vote */
};

static void vote(struct placement *placement, const char *category, uint64_t bytes)
{
    if (g_strcmp0(placement->category, category) == 0)
        placement->lead += bytes;
    else if (placement->lead >= bytes)
        placement->lead -= bytes;
    else
        *placement = (struct placement){category, bytes - placement->lead};
}

static void remember_placements(const struct charges *charges, const struct placement *placements)
{
    for (guint i = 0; i < charges->reading->site_count; i++) {
        struct origin *origin = &g_array_index(charges->request->origins, struct origin, i);
        if (placements[i].category && g_strcmp0(origin->placed, placements[i].category) != 0) {
            g_free(origin->placed);
            origin->placed = g_strdup(placements[i].category);
        }
    }
}

struct page_charger {
    struct charges *charges;
    struct placement *placements;
    struct span pending; /* charged once the next run shows how far it may reach */
    uint64_t charged_to;
};

static bool is_in_huge_page(const struct charges *charges, uint64_t address)
{
    uint64_t start = address & -HUGE_PAGE_SIZE, end = start + HUGE_PAGE_SIZE;
    guint index = layout_find(charges->pieces, address);
    const struct piece *piece = next_piece(charges, &index, address + 1);
    return piece && piece->has_huge_pages &&
           residency_weigh(charges->residency, start, end).resident == HUGE_PAGE_SIZE;
}

/* A touch says who asked for heap or anonymous memory. A stack or a file stays what it is. */
static const char *page_category(const struct origin *origin, const struct piece *piece)
{
    bool is_heap = piece->heap || g_str_equal(piece->entry.category, CATEGORY_UNTRACED_HEAP);
    return origin->by_user || piece->is_plain || is_heap ? origin->category : piece->entry.category;
}

static void charge_run(struct page_charger *charger, const struct span *run)
{
    struct charges *charges = charger->charges;
    const struct origin *origin =
        &g_array_index(charges->request->origins, struct origin, run->site);
    guint index = layout_find(charges->pieces, run->start);
    for (struct piece *piece; (piece = next_piece(charges, &index, run->end));) {
        struct usage usage = weigh_within(charges, piece, run->start, run->end);
        const char *category = page_category(origin, piece);
        usage.reserved = usage.committed = usage.resident + usage.swap;
        if (charges->request->observation->level == LEVEL_MINIMAL) {
            usage = usage_take(&piece->left, &usage);
            categories_add(charges->reading->process, category, &usage);
            if (piece->heap)
                heap_note_pages(piece->heap, &usage);
        }
        weight_add(&charges->reading->sites[run->site].weight, usage.resident, usage.swap);
        vote(&charger->placements[run->site], category, usage.resident + usage.swap);
    }
}

/* One fault brings in a whole huge page, so a run grows over the rest of those that it touches. */
static void flush_pending(struct page_charger *charger, uint64_t limit)
{
    struct span run = charger->pending;
    if (run.start == run.end)
        return;
    if (is_in_huge_page(charger->charges, run.start))
        run.start = MAX(run.start & -HUGE_PAGE_SIZE, charger->charged_to);
    if (is_in_huge_page(charger->charges, run.end - 1))
        run.end = MIN(((run.end - 1) | (HUGE_PAGE_SIZE - 1)) + 1, limit);
    charger->charged_to = run.end;
    if (run.site < charger->charges->reading->site_count)
        charge_run(charger, &run);
}

static void visit_pages(const struct span *runs, size_t count, void *context)
{
    struct page_charger *charger = context;
    for (size_t i = 0; i < count; i++) {
        flush_pending(charger, runs[i].start);
        charger->pending = runs[i];
    }
}

void charge_pages(struct charges *charges)
{
    g_autofree struct placement *placements =
        g_new0(struct placement, charges->reading->site_count);
    struct page_charger charger = {.charges = charges, .placements = placements};
    ledger_visit_pages(charges->request->observation->ledger, visit_pages, &charger);
    flush_pending(&charger, UINT64_MAX);
    remember_placements(charges, placements);
}

void charge_regions(struct charges *charges)
{
    g_autofree struct placement *placements =
        g_new0(struct placement, charges->reading->site_count);
    g_autofree struct weight *young = g_new0(struct weight, charges->reading->site_count);
    const GArray *regions = charges->request->cut->regions;
    for (guint i = 0; i < regions->len; i++) {
        const struct span *region = &g_array_index(regions, struct span, i);
        if (census_is_old_enough(charges->request->census, region->birth_ms))
            continue;
        struct weight weight = residency_weigh(charges->residency, region->start, region->end);
        weight_add(&young[region->site], weight.resident, weight.swap);
    }
    for (guint i = 0; i < charges->pieces->len; i++) {
        const struct piece *piece = &g_array_index(charges->pieces, struct piece, i);
        int64_t site = piece->entry.site;
        if (site < 0)
            continue;
        weight_add(&charges->reading->sites[site].weight, piece->left.resident, piece->left.swap);
        vote(&placements[site], piece->entry.category, piece->entry.end - piece->entry.start);
    }
    for (guint i = 0; i < charges->reading->site_count; i++) {
        struct weight *weight = &charges->reading->sites[i].weight;
        *weight = (struct weight){minus_or_zero(weight->resident, young[i].resident),
                                  minus_or_zero(weight->swap, young[i].swap)};
    }
    remember_placements(charges, placements);
}
