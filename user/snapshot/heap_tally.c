#include "snapshot/heap_tally.h"

#include "analysis/categories.h"
#include "base/units.h"
#include "runtime/runtime.h"

#define GRANULE 16

struct heap {
    const struct label *label;
    GPtrArray *pieces;
    uint64_t *traced;     /* a bit for each granule, set where a traced block starts */
    uint32_t *page_sites; /* for each page, 1 + a site with a block that starts or ends there */
    int64_t block_site;   /* of a LABEL_BLOCK whose block is traced; else -1 */
    struct usage by_blocks, by_pages;
    struct usage untraced, overhead, free; /* traced blocks count as overhead until the end */
};

struct heap_tally {
    struct survey *survey;
    GHashTable *by_label;
    GHashTable *sizes; /* from the size of untraced blocks to its struct size_count */
    struct size_count *last_size;

    struct heap *current;
    struct heap_summary *summary;
    uint64_t *pinned;
};

static void heap_free(void *data)
{
    struct heap *heap = data;
    g_ptr_array_unref(heap->pieces);
    g_free(heap->traced);
    g_free(heap->page_sites);
    g_free(heap);
}

struct heap_tally *heap_tally_new(struct survey *survey, GArray *pieces)
{
    struct heap_tally *tally = g_new0(struct heap_tally, 1);
    tally->survey = survey;
    tally->by_label = g_hash_table_new_full(NULL, NULL, NULL, heap_free);
    tally->sizes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < pieces->len; i++) {
        struct piece *piece = &g_array_index(pieces, struct piece, i);
        const struct label *label = piece->label;
        if (!label || (label->kind != LABEL_HEAP && label->kind != LABEL_BLOCK))
            continue;
        piece->heap = g_hash_table_lookup(tally->by_label, label);
        if (!piece->heap) {
            piece->heap = g_new(struct heap, 1);
            *piece->heap =
                (struct heap){.label = label, .pieces = g_ptr_array_new(), .block_site = -1};
            g_hash_table_insert(tally->by_label, (void *)label, piece->heap);
        }
        g_ptr_array_add(piece->heap->pieces, piece);
    }
    return tally;
}

void heap_tally_free(struct heap_tally *tally)
{
    g_hash_table_unref(tally->by_label);
    g_hash_table_unref(tally->sizes);
    g_free(tally);
}

static uint64_t page_index(const struct heap *heap, uint64_t address)
{
    return (address - heap->label->start) >> __builtin_ctz(getpagesize());
}

void heap_note_block(struct heap *heap, const struct block *block, const struct usage *taken)
{
    const struct label *label = heap->label;
    usage_add(&heap->by_blocks, taken);
    if (label->kind == LABEL_BLOCK) {
        heap->block_site = block->site;
        return;
    }
    if (!heap->traced) {
        heap->traced = g_try_new0(uint64_t, (label->end - label->start) / GRANULE / 64);
        g_free(heap->page_sites);
        heap->page_sites = g_try_new0(uint32_t, page_index(heap, label->end) + 1);
    }
    if (!heap->traced || !heap->page_sites || block->address < label->start)
        return;
    uint64_t granule = (block->address - label->start) / GRANULE;
    heap->traced[granule / 64] |= 1ULL << granule % 64;
    heap->page_sites[page_index(heap, block->address)] = block->site + 1;
    heap->page_sites[page_index(heap, MIN(block->address + block->size, label->end))] =
        block->site + 1;
}

void heap_note_pages(struct heap *heap, const struct usage *taken)
{
    usage_add(&heap->by_pages, taken);
}

static bool is_traced(const struct heap *heap, uint64_t address)
{
    if (heap->label->kind == LABEL_BLOCK)
        return heap->block_site >= 0;
    uint64_t granule = (address - heap->label->start) / GRANULE;
    return heap->traced && address < heap->label->end &&
           (heap->traced[granule / 64] >> granule % 64 & 1);
}

/* Returns the resident bytes of the range. */
static uint64_t add_range(const struct heap_tally *tally, struct usage *part, uint64_t start,
                          uint64_t end)
{
    struct weight weight = residency_weigh(tally->survey->residency, start, end);
    usage_add(part, &(struct usage){end - start, end - start, weight.resident, weight.swap});
    return weight.resident;
}

static void count_untraced(struct heap_tally *tally, uint64_t size)
{
    if (!tally->last_size || tally->last_size->size != size)
        tally->last_size = g_hash_table_lookup(tally->sizes, (void *)size);
    if (!tally->last_size) {
        tally->last_size = g_memdup2(&(struct size_count){size, 0}, sizeof(struct size_count));
        g_hash_table_insert(tally->sizes, (void *)size, tally->last_size);
    }
    tally->last_size->count++;
    tally->summary->untraced_count++;
    tally->summary->untraced_bytes += size;
}

/* Free bytes that share a page with a live block stay for as long as it does. */
static void charge_pinned(const struct heap_tally *tally, uint64_t start, uint64_t end)
{
    const struct heap *heap = tally->current;
    for (uint64_t next; heap->page_sites && start < end; start = next) {
        next = MIN(page_ceiling(start + 1), end);
        uint32_t site = heap->page_sites[page_index(heap, start)];
        if (site)
            tally->pinned[site - 1] +=
                residency_weigh(tally->survey->residency, start, next).resident;
    }
}

static void visit_extent(const struct extent *extent, void *context)
{
    struct heap_tally *tally = context;
    struct heap *heap = tally->current;
    uint64_t start = extent->start, end = MIN(extent->end, heap->label->end);
    if (start >= end)
        return;
    if (extent->kind == EXTENT_TRIMMABLE) {
        tally->summary->trimmable += add_range(tally, &heap->free, start, end);
    } else if (extent->kind == EXTENT_FREE) {
        add_range(tally, &heap->free, start, end);
        charge_pinned(tally, start, end);
    } else if (extent->kind == EXTENT_BOOKKEEPING || is_traced(heap, extent->block)) {
        add_range(tally, &heap->overhead, start, end);
    } else {
        add_range(tally, &heap->overhead, start, extent->block);
        add_range(tally, &heap->untraced, extent->block, end);
        count_untraced(tally, end - extent->block);
    }
}

static void walk(struct heap_tally *tally, struct heap *heap)
{
    const struct label *label = heap->label;
    tally->current = heap;
    if (label->kind == LABEL_BLOCK) {
        struct extent whole = {EXTENT_BLOCK, label->start, label->end, label->start + GRANULE};
        visit_extent(&whole, tally);
    } else {
        label->runtime->type->walk_heap(label->runtime, tally->survey, label, visit_extent, tally);
        tally->summary->walked = true;
    }
    tally->summary->free_bytes += heap->free.committed;
    tally->summary->free_resident += heap->free.resident;
}

static void describe_use(const struct heap_tally *tally, const struct heap *heap)
{
    const char *name = heap->label->owner;
    g_autofree char *unused = g_strdup_printf("%s: reserved", name);
    g_autofree char *used =
        g_strdup_printf("%s: %s in use, %s free", name,
                        units_size(heap->untraced.committed + heap->overhead.committed, 0).text,
                        units_size(heap->free.committed, 0).text);
    for (guint i = 0; i < heap->pieces->len; i++) {
        struct map_entry *entry = &((struct piece *)heap->pieces->pdata[i])->entry;
        if (heap->label->kind == LABEL_BLOCK)
            entry->site = heap->block_site;
        else if (i == 0 || !entry->protection)
            entry->owner = g_string_chunk_insert(tally->survey->strings, i ? unused : used);
    }
}

static uint64_t share(uint64_t part, uint64_t left, uint64_t taken)
{
    return taken ? (uint64_t)((unsigned __int128)part * left / (left + taken)) : part;
}

/* The pages that sites took hold blocks and free memory alike, so each part gives up its share. */
static void settle_part(struct process_snapshot *process, const struct heap *heap, const char *name,
                        const struct usage *part, const struct usage *whole, struct usage *left)
{
    uint64_t committed = share(part->committed, whole->committed, heap->by_pages.committed);
    struct usage wanted = {committed, committed,
                           share(part->resident, whole->resident, heap->by_pages.resident),
                           share(part->swap, whole->swap, heap->by_pages.swap)};
    struct usage taken = usage_take(left, &wanted);
    categories_add(process, name, &taken)->resident_estimated |=
        heap->by_pages.resident && taken.resident;
}

static void settle(struct process_snapshot *process, struct heap *heap)
{
    struct usage left = {0};
    for (guint i = 0; i < heap->pieces->len; i++) {
        struct piece *piece = heap->pieces->pdata[i];
        usage_add(&left, &piece->left);
        piece->left = (struct usage){0};
    }
    const struct usage whole = left;
    const struct piece *first = heap->pieces->pdata[0];
    usage_take(&heap->overhead, &heap->by_blocks);
    settle_part(process, heap, first->entry.category, &heap->untraced, &whole, &left);
    settle_part(process, heap, CATEGORY_ALLOCATOR_OVERHEAD, &heap->overhead, &whole, &left);
    settle_part(process, heap, CATEGORY_ALLOCATOR_FREE, &heap->free, &whole, &left);

    struct usage spare = {.reserved = minus_or_zero(left.reserved, left.committed)};
    left.reserved -= spare.reserved;
    categories_add(process, CATEGORY_ALLOCATOR_FREE, &spare);
    /* The three shares were each rounded down. */
    struct usage crumbs = {0};
    if (heap->by_pages.committed)
        crumbs = usage_take(&left, &(struct usage){3, 3, 3, 3});
    categories_add(process, CATEGORY_ALLOCATOR_OVERHEAD, &crumbs);
    categories_add(process, CATEGORY_UNKNOWN, &left);
}

static int compare_sizes(const void *a, const void *b)
{
    const struct size_count *left = a, *right = b;
    uint64_t left_bytes = left->size * left->count, right_bytes = right->size * right->count;
    return (left_bytes < right_bytes) - (left_bytes > right_bytes);
}

void heap_tally_settle(struct heap_tally *tally, struct process_snapshot *process, uint64_t *pinned)
{
    tally->summary = &process->heap;
    tally->pinned = pinned;
    process->heap.arenas = tally->survey->arenas;
    g_autoptr(GList) all = g_hash_table_get_values(tally->by_label);
    for (GList *link = all; link; link = link->next) {
        walk(tally, link->data);
        describe_use(tally, link->data);
        settle(process, link->data);
    }

    g_autoptr(GList) sizes = g_list_sort(g_hash_table_get_values(tally->sizes), compare_sizes);
    GList *link = sizes;
    for (int i = 0; link && i < COMMON_SIZES; i++, link = link->next)
        process->heap.common_sizes[i] = *(struct size_count *)link->data;
}
