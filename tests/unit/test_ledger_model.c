/* Random events, checked against a model that keeps one cell per address or page in plain arrays
 * and works every live figure out afresh. */
#include "ledger/ledger.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define PAGE 4096ULL
#define BASE (0x7f0000000000ULL - 50 * PAGE)
#define HEAPS 2
#define ADDRESSES 3000
#define PAGES 400
#define THREADS 3
#define SITES_PER_KIND 4
#define SITES (3 * SITES_PER_KIND)

struct cell {
    uint64_t size, birth_ms;
    unsigned site, losses;
    bool live, accessible;
};

struct space {
    struct cell regions[PAGES], pages[PAGES];
};

struct thread {
    bool holds_block;
    unsigned heap, address, losses;
    struct cell block;
    unsigned first_page;
    struct space held; /* from index 0 */
};

struct model {
    struct cell blocks[HEAPS][ADDRESSES];
    struct space space;
    struct thread threads[THREADS];
    uint64_t total_bytes[SITES], total_count[SITES];
    uint64_t now_ms, last_freed, unknown_frees, missed_frees;
    unsigned losses;
};

static struct cell born(struct model *model, const struct ledger_event *event, uint64_t size)
{
    model->total_bytes[event->site] += size;
    return (struct cell){size, model->now_ms, event->site, model->losses, true, event->accessible};
}

static void release_block(struct model *model, struct thread *thread)
{
    model->unknown_frees += thread->holds_block && !thread->block.live;
    thread->holds_block = thread->block.live = false;
}

static void hold_block(struct model *model, struct thread *thread, unsigned heap, unsigned address)
{
    struct cell *cell = &model->blocks[heap][address];
    if (thread->holds_block && thread->heap == heap && thread->address == address &&
        (thread->losses == model->losses || !cell->live))
        return;
    release_block(model, thread);
    thread->holds_block = true;
    thread->heap = heap;
    thread->address = address;
    thread->losses = model->losses;
    thread->block = *cell;
    cell->live = false;
}

static void restore_block(struct model *model, struct thread *thread)
{
    struct cell *cell = &model->blocks[thread->heap][thread->address];
    if (thread->block.live && cell->live)
        model->missed_frees++;
    else if (thread->block.live)
        *cell = thread->block;
    thread->holds_block = thread->block.live = false;
}

static void model_block_event(struct model *model, const struct ledger_event *event)
{
    struct thread *thread = &model->threads[event->tid];
    struct cell *cell = &model->blocks[event->heap][event->address / 16];
    if (event->kind == LEDGER_ALLOCATE) {
        model->missed_frees += cell->live;
        model->total_count[event->site]++;
        *cell = born(model, event, event->size);
    } else if (event->kind == LEDGER_FREE) {
        model->unknown_frees += !cell->live && event->address != model->last_freed;
        model->last_freed = event->address;
        cell->live = false;
    } else if (event->kind == LEDGER_HOLD_BLOCK) {
        hold_block(model, thread, event->heap, event->address / 16);
    } else if (event->kind == LEDGER_RELEASE_BLOCK) {
        release_block(model, thread);
    } else {
        restore_block(model, thread);
    }
}

static void put_back(struct model *model, struct thread *thread, unsigned first, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (!model->space.regions[first + i].live)
            model->space.regions[first + i] = thread->held.regions[i];
        if (!model->space.pages[first + i].live)
            model->space.pages[first + i] = thread->held.pages[i];
    }
    memset(&thread->held, 0, sizeof thread->held);
}

static void clear_range(struct model *model, unsigned first, unsigned count)
{
    for (unsigned i = first; i < first + count; i++)
        model->space.regions[i].live = model->space.pages[i].live = false;
}

/* Returns how many of the cells were vacant. */
static unsigned claim(struct model *model, const struct ledger_event *event, struct cell *cells,
                      unsigned count)
{
    unsigned claimed = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!cells[i].live) {
            cells[i] = born(model, event, PAGE);
            claimed++;
        }
    }
    return claimed;
}

static void model_range_event(struct model *model, struct ledger_event event)
{
    struct thread *thread = &model->threads[event.tid];
    unsigned first = (event.address - BASE) / PAGE, count = event.size / PAGE;
    struct cell *regions = &model->space.regions[first], *pages = &model->space.pages[first];
    switch (event.kind) {
    case LEDGER_HOLD_RANGE:
        put_back(model, thread, 0, 0);
        memcpy(thread->held.regions, regions, count * sizeof *regions);
        memcpy(thread->held.pages, pages, count * sizeof *pages);
        thread->first_page = first;
        clear_range(model, first, count);
        break;
    case LEDGER_RELEASE_RANGE:
        put_back(model, thread, 0, 0);
        break;
    case LEDGER_RESTORE_RANGE:
        put_back(model, thread, thread->first_page, PAGES - thread->first_page);
        break;
    case LEDGER_MOVE_RANGE:
        event.accessible = true;
        for (unsigned i = 0; i < PAGES; i++)
            if (thread->held.regions[i].live)
                event.accessible = thread->held.regions[i].accessible;
        clear_range(model, first, count);
        put_back(model, thread, first, count);
        model->total_count[event.site] += claim(model, &event, regions, count) > 0;
        break;
    case LEDGER_MAP:
        clear_range(model, first, count);
        model->total_count[event.site] += claim(model, &event, regions, count) > 0;
        break;
    case LEDGER_TOUCH:
        model->total_count[event.site] += claim(model, &event, pages, count);
        break;
    case LEDGER_PROTECT:
        for (unsigned i = 0; i < count; i++)
            regions[i].accessible = event.accessible;
        break;
    default:
        for (unsigned i = 0; i < count; i++)
            pages[i].live = false;
    }
}

static unsigned below(GRand *random, unsigned limit)
{
    return g_rand_int_range(random, 0, (gint32)limit);
}

static struct ledger_event next_block_event(struct model *model, GRand *random, unsigned addresses,
                                            bool growing)
{
    static const uint8_t rare[] = {LEDGER_ALLOCATE, LEDGER_FREE, LEDGER_HOLD_BLOCK,
                                   LEDGER_RELEASE_BLOCK, LEDGER_RESTORE_BLOCK};
    static const uint64_t sizes[] = {0, 24, 1000, UINT32_MAX - 1, UINT32_MAX, 3ULL << 40};
    struct ledger_event event = {.kind = growing ? LEDGER_ALLOCATE : LEDGER_FREE};
    if (below(random, 2))
        event.kind = rare[below(random, G_N_ELEMENTS(rare))];
    event.site = below(random, SITES_PER_KIND);
    event.heap = event.site % HEAPS;
    event.tid = below(random, THREADS);
    event.address = 16ULL * below(random, addresses);
    event.size = sizes[below(random, G_N_ELEMENTS(sizes))];
    model_block_event(model, &event);
    return event;
}

static struct ledger_event next_range_event(struct model *model, GRand *random)
{
    static const uint8_t kinds[] = {LEDGER_HOLD_RANGE,    LEDGER_HOLD_RANGE, LEDGER_RELEASE_RANGE,
                                    LEDGER_RESTORE_RANGE, LEDGER_MOVE_RANGE, LEDGER_MAP,
                                    LEDGER_PROTECT,       LEDGER_TOUCH,      LEDGER_TOUCH,
                                    LEDGER_DISCARD};
    struct ledger_event event = {.kind = kinds[below(random, G_N_ELEMENTS(kinds))]};
    unsigned count = below(random, below(random, 8) ? 30 : PAGES);
    event.site = (event.kind == LEDGER_TOUCH ? SITE_PAGES : SITE_MMAP) * SITES_PER_KIND +
                 below(random, SITES_PER_KIND);
    event.tid = below(random, THREADS);
    event.accessible = below(random, 2);
    event.address = BASE + PAGE * below(random, PAGES - count);
    event.size = PAGE * count;
    model_range_event(model, event);
    return event;
}

static void add_cells(const struct model *model, const struct cell *cells, unsigned count,
                      struct site_totals *sums)
{
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        if (!cell->live)
            continue;
        sums[cell->site].live_bytes += cell->size;
        sums[cell->site].live_count++;
        sums[cell->site].doubtful_bytes += cell->losses < model->losses ? cell->size : 0;
    }
}

static void check_totals(const struct model *model, const struct ledger_cut *cut)
{
    struct site_totals sums[SITES] = {0};
    for (unsigned heap = 0; heap < HEAPS; heap++)
        add_cells(model, model->blocks[heap], ADDRESSES, sums);
    add_cells(model, model->space.regions, PAGES, sums);
    add_cells(model, model->space.pages, PAGES, sums);
    for (unsigned i = 0; i < THREADS; i++) {
        add_cells(model, &model->threads[i].block, 1, sums);
        add_cells(model, model->threads[i].held.regions, PAGES, sums);
        add_cells(model, model->threads[i].held.pages, PAGES, sums);
    }
    for (unsigned i = 0; i < SITES; i++) {
        const struct site_totals *site = &g_array_index(cut->sites, struct site_totals, i);
        assert_int_equal(site->live_bytes, sums[i].live_bytes);
        assert_int_equal(site->doubtful_bytes, sums[i].doubtful_bytes);
        assert_int_equal(site->total_bytes, model->total_bytes[i]);
        assert_int_equal(site->total_count, model->total_count[i]);
        assert_in_range(site->peak_bytes, site->live_bytes, site->total_bytes);
        if (site->key.kind != SITE_MMAP)
            assert_int_equal(site->live_count, sums[i].live_count);
    }
    assert_int_equal(cut->statistics.unknown_frees, model->unknown_frees);
    assert_int_equal(cut->statistics.missed_frees, model->missed_frees);
}

static bool is_cell(const struct block *block, const struct cell *cell)
{
    return cell->live && cell->site == block->site && cell->size == block->size &&
           cell->birth_ms == block->birth_ms;
}

struct block_check {
    const struct model *model;
    uint64_t count;
};

static void check_blocks(const struct block *blocks, size_t count, void *context)
{
    struct block_check *check = context;
    const struct model *model = check->model;
    for (const struct block *block = blocks; block < blocks + count; block++) {
        bool found = is_cell(block, &model->blocks[block->site % HEAPS][block->address / 16]);
        for (unsigned i = 0; i < THREADS; i++)
            found |= model->threads[i].address == block->address / 16 &&
                     is_cell(block, &model->threads[i].block);
        assert_true(found);
    }
    check->count += count;
}

/* Spans must be in order and apart. */
static void paint(const struct span *spans, size_t count, void *context)
{
    struct cell *cells = context;
    for (size_t i = 0; i < count; i++) {
        assert_true(spans[i].start < spans[i].end);
        assert_true(i == 0 || spans[i - 1].end <= spans[i].start);
        for (uint64_t at = spans[i].start; at < spans[i].end; at += PAGE)
            cells[(at - BASE) / PAGE] = (struct cell){.live = true,
                                                      .site = spans[i].site,
                                                      .birth_ms = spans[i].birth_ms,
                                                      .accessible = spans[i].accessible};
    }
}

/* Where the model has no region, the cut may show one that a thread holds. */
static const struct cell *expected_region(const struct model *model, unsigned page,
                                          const struct cell *seen)
{
    const struct cell *cell = &model->space.regions[page];
    for (unsigned i = 0; i < THREADS && !cell->live && seen->live; i++) {
        const struct thread *thread = &model->threads[i];
        if (page < thread->first_page)
            continue;
        const struct cell *held = &thread->held.regions[page - thread->first_page];
        if (held->site == seen->site && held->accessible == seen->accessible &&
            held->birth_ms == seen->birth_ms)
            cell = held;
    }
    return cell;
}

static void check_regions(const struct model *model, const struct ledger_cut *cut)
{
    struct cell seen[PAGES] = {0};
    uint64_t stretches[SITES] = {0}, accessible[SITES] = {0};
    paint((const struct span *)cut->regions->data, cut->regions->len, seen);
    for (unsigned i = 0; i < PAGES; i++) {
        const struct cell *cell = expected_region(model, i, &seen[i]);
        assert_int_equal(seen[i].live, cell->live);
        if (!cell->live)
            continue;
        assert_int_equal(seen[i].site, cell->site);
        assert_int_equal(seen[i].accessible, cell->accessible);
        assert_int_equal(seen[i].birth_ms, cell->birth_ms);
        stretches[cell->site] += i == 0 || !seen[i - 1].live || seen[i - 1].site != cell->site;
        accessible[cell->site] += cell->accessible * PAGE;
    }
    for (unsigned i = SITE_MMAP * SITES_PER_KIND; i < (SITE_MMAP + 1) * SITES_PER_KIND; i++) {
        const struct site_totals *site = &g_array_index(cut->sites, struct site_totals, i);
        assert_int_equal(site->live_count, stretches[i]);
        assert_int_equal(site->accessible_bytes, accessible[i]);
    }
}

static void check_pages(const struct model *model, struct ledger *ledger)
{
    struct cell seen[PAGES] = {0};
    ledger_visit_pages(ledger, paint, seen);
    for (unsigned i = 0; i < PAGES; i++) {
        assert_int_equal(seen[i].live, model->space.pages[i].live);
        if (seen[i].live)
            assert_int_equal(seen[i].site, model->space.pages[i].site);
    }
}

static void check_all(const struct model *model, struct ledger *ledger)
{
    struct ledger_cut cut;
    ledger_cut(ledger, &cut);
    check_totals(model, &cut);
    check_regions(model, &cut);
    check_pages(model, ledger);
    struct block_check blocks = {model, 0};
    ledger_visit_blocks(ledger, check_blocks, &blocks);
    assert_int_equal(blocks.count, cut.statistics.blocks);
    ledger_cut_clear(&cut);
}

static void run(guint32 seed, unsigned addresses, unsigned largest_batch)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree struct model *model = g_new0(struct model, 1);
    struct ledger_budget budget = {0};
    struct ledger *ledger = ledger_new(&budget, PAGE);
    for (unsigned i = 0; i < SITES; i++)
        ledger_site(ledger,
                    &(struct site_key){.tid = i, .kind = i / SITES_PER_KIND, .heap = i % HEAPS});

    for (unsigned batch = 0; batch < 300; batch++) {
        struct ledger_event events[256];
        unsigned count = 1 + below(random, largest_batch);
        model->now_ms += 1000;
        for (unsigned i = 0; i < count; i++)
            events[i] = below(random, 4) ? next_block_event(model, random, addresses, batch < 150)
                                         : next_range_event(model, random);
        ledger_apply(ledger, events, count, model->now_ms);
        if (below(random, 10) == 0) {
            struct ledger_event around_loss[3] = {next_range_event(model, random),
                                                  {.kind = LEDGER_LOSS}};
            model->losses++;
            around_loss[2] = next_range_event(model, random);
            ledger_apply(ledger, around_loss, 3, model->now_ms);
        }
        check_all(model, ledger);
    }
    ledger_free(ledger);
    assert_int_equal(budget.used, 0);
}

static void few_addresses_that_threads_fight_over(G_GNUC_UNUSED void **state)
{
    for (guint32 seed = 1; seed <= 6; seed++)
        run(seed, 3, 32);
}

static void tables_that_grow_and_shrink(G_GNUC_UNUSED void **state)
{
    for (guint32 seed = 1; seed <= 3; seed++)
        run(seed, ADDRESSES, 256);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_addresses_that_threads_fight_over),
        cmocka_unit_test(tables_that_grow_and_shrink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
