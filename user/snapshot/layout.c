#include "snapshot/layout.h"

#include "analysis/categories.h"

#include <string.h>
#include <sys/mman.h>

/* The part of a label that no earlier one covers. */
struct claim {
    uint64_t start, end;
    const struct label *label;
};

enum {
    SEEN_IN_HEAP = 1,
    SEEN_ELSEWHERE = 2,
};

struct cutter {
    struct survey *survey;
    const struct category_rules *rules;
    const GArray *regions;
    GArray *origins;
    bool knows_allocator;
    GTree *claims;       /* from the end of each struct claim to it */
    GHashTable *modules; /* the paths that have code mapped */
    guint next_region;
    GArray *pieces;
    uint8_t *sightings; /* by site */
};

static int compare_addresses(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static const struct claim *claim_after(GTree *claims, uint64_t address)
{
    GTreeNode *node = g_tree_upper_bound(claims, (void *)address);
    return node ? g_tree_node_value(node) : NULL;
}

static void add_claims(GTree *claims, const struct label *label)
{
    for (uint64_t start = label->start; start < label->end;) {
        const struct claim *next = claim_after(claims, start);
        struct claim claim = {start, next ? MIN(next->start, label->end) : label->end, label};
        if (claim.start < claim.end)
            g_tree_insert(claims, (void *)claim.end, g_memdup2(&claim, sizeof claim));
        start = next ? next->end : label->end;
    }
}

/* Each returns what is at the address, and lowers *end to where that changes. */
static const struct label *label_at(const struct cutter *cutter, uint64_t address, uint64_t *end)
{
    const struct claim *claim = claim_after(cutter->claims, address);
    if (!claim)
        return NULL;
    *end = MIN(*end, claim->start > address ? claim->start : claim->end);
    return claim->start > address ? NULL : claim->label;
}

static int64_t site_at(struct cutter *cutter, uint64_t address, uint64_t *end)
{
    for (; cutter->next_region < cutter->regions->len; cutter->next_region++) {
        const struct span *region =
            &g_array_index(cutter->regions, struct span, cutter->next_region);
        if (region->end <= address)
            continue;
        *end = MIN(*end, region->start > address ? region->start : region->end);
        return region->start > address ? -1 : (int64_t)region->site;
    }
    return -1;
}

static bool is_heap_label(const struct label *label)
{
    return label && (label->kind == LABEL_HEAP || label->kind == LABEL_BLOCK);
}

/* An allocator's mappings have no site. A program may also move the break itself, in the middle of
 * the allocator's heap; that can be told only where the allocator's code is known. */
static void settle_maker(const struct cutter *cutter, struct piece *piece)
{
    int64_t site = piece->entry.site;
    if (site < 0)
        return;
    const struct origin *origin = &g_array_index(cutter->origins, struct origin, site);
    if (is_heap_label(piece->label) && !origin->makes_heap && cutter->knows_allocator &&
        origin->backtrace->complete && strcmp(piece->entry.path, "[heap]") == 0)
        piece->label = NULL;
    cutter->sightings[site] |= is_heap_label(piece->label) ? SEEN_IN_HEAP : SEEN_ELSEWHERE;
    piece->made_by_allocator = origin->makes_heap || is_heap_label(piece->label);
    if (piece->made_by_allocator)
        piece->entry.site = -1;
}

static const char *file_category(const struct cutter *cutter, const struct mapping *mapping)
{
    bool only_read = !(mapping->protection & PROT_WRITE) && !mapping->deleted;
    if (mapping->shared && !only_read)
        return CATEGORY_SHARED_MEMORY;
    if (!mapping->inode)
        return NULL;
    return !mapping->shared && g_hash_table_contains(cutter->modules, mapping->path)
               ? CATEGORY_EXECUTABLES
               : CATEGORY_MAPPED_FILES;
}

static void choose_category(const struct cutter *cutter, const struct mapping *mapping,
                            struct piece *piece)
{
    struct map_entry *entry = &piece->entry;
    const struct origin *origin =
        entry->site < 0 ? NULL : &g_array_index(cutter->origins, struct origin, entry->site);
    const struct thread *thread = survey_thread(cutter->survey, entry->tid);
    struct rule_subject subject = {SITE_MMAP, NULL, thread ? thread->name : NULL,
                                   *mapping->path ? mapping->path : NULL};
    bool is_own_break = origin && strcmp(mapping->path, "[heap]") == 0;
    const char *const choices[] = {
        category_rules_match(cutter->rules, RULES_USER, &subject),
        origin && origin->by_user ? origin->category : NULL,
        piece->label ? piece->label->category : NULL,
        is_own_break ? NULL : category_rules_match(cutter->rules, RULES_BUILT_IN, &subject),
        file_category(cutter, mapping),
    };
    for (size_t i = 0; !entry->category && i < G_N_ELEMENTS(choices); i++)
        entry->category = choices[i];
    piece->is_plain = !entry->category;
    if (piece->is_plain)
        entry->category = origin ? origin->category : CATEGORY_ANONYMOUS;
}

static const char *describe_segment(int protection)
{
    if (protection & PROT_EXEC)
        return "code";
    if (protection & PROT_WRITE)
        return "data";
    return protection ? "read-only data" : "padding";
}

static const char *describe_owner(const struct cutter *cutter, const struct mapping *mapping,
                                  const struct piece *piece)
{
    const struct label *label = piece->label;
    const struct thread *thread = survey_thread(cutter->survey, piece->entry.tid);
    if (label && label->kind == LABEL_STACK && thread) {
        g_autofree char *owner =
            g_strdup_printf("%s of thread %d (%s)", mapping->protection ? "stack" : "stack guard",
                            thread->tid, thread->name);
        return g_string_chunk_insert(cutter->survey->strings, owner);
    }
    if (label)
        return label->owner;
    if (g_strcmp0(file_category(cutter, mapping), CATEGORY_EXECUTABLES) == 0)
        return describe_segment(mapping->protection);
    return NULL;
}

static struct piece new_piece(const struct mapping *mapping, uint64_t start)
{
    return (struct piece){
        .entry = {.start = start,
                  .end = mapping->end,
                  .protection = mapping->protection,
                  .shared = mapping->shared,
                  .no_reserve = mapping->no_reserve,
                  .huge_advised = mapping->huge_advised,
                  .huge_forbidden = mapping->huge_forbidden,
                  .page_size = mapping->page_size,
                  .path = mapping->path},
        .has_huge_pages = mapping->transparent_huge > 0,
    };
}

static void cut_mapping(struct cutter *cutter, const struct mapping *mapping)
{
    struct piece *last = NULL;
    for (uint64_t address = mapping->start; address < mapping->end; address = last->entry.end) {
        struct piece piece = new_piece(mapping, address);
        piece.label = label_at(cutter, address, &piece.entry.end);
        piece.entry.site = site_at(cutter, address, &piece.entry.end);
        settle_maker(cutter, &piece);
        if (last && last->label == piece.label && last->entry.site == piece.entry.site &&
            (piece.label || last->made_by_allocator == piece.made_by_allocator)) {
            last->entry.end = piece.entry.end;
            continue;
        }
        piece.entry.tid = piece.label ? piece.label->tid : 0;
        choose_category(cutter, mapping, &piece);
        piece.entry.owner = describe_owner(cutter, mapping, &piece);
        g_array_append_val(cutter->pieces, piece);
        last = &g_array_index(cutter->pieces, struct piece, cutter->pieces->len - 1);
    }
}

static uint64_t draw(uint64_t *stock, uint64_t wanted)
{
    uint64_t drawn = MIN(*stock, wanted);
    *stock -= drawn;
    return drawn;
}

/* smaps says how much there is, and the pagemap, read a moment later, where it lies. */
static void share_usage(struct residency *residency, const struct mapping *mapping,
                        struct piece *pieces, guint count)
{
    struct mapping stock = *mapping;
    for (guint i = 0; count > 1 && i < count; i++) {
        struct map_entry *entry = &pieces[i].entry;
        struct weight weight = residency_weigh(residency, entry->start, entry->end);
        entry->resident = draw(&stock.resident, weight.resident);
        entry->swap = draw(&stock.swap, weight.swap);
    }
    for (guint i = 0; i < count; i++) {
        struct map_entry *entry = &pieces[i].entry;
        uint64_t size = entry->end - entry->start;
        entry->resident += draw(&stock.resident, size - entry->resident);
        entry->swap += draw(&stock.swap, size - entry->swap);
        entry->transparent_huge = draw(&stock.transparent_huge, entry->resident);
        entry->hugetlb = draw(&stock.hugetlb, size);
        /* The kernel shows its [vsyscall] page in every process, and counts it in none. */
        if (entry->start <= INT64_MAX)
            pieces[i].left =
                (struct usage){size, entry->protection ? size : 0, entry->resident, entry->swap};
    }
}

GArray *layout_new(struct survey *survey, const struct category_rules *rules, const GArray *regions,
                   GArray *origins, bool knows_allocator)
{
    g_autoptr(GTree) claims = g_tree_new_full(compare_addresses, NULL, NULL, g_free);
    g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
    g_autofree uint8_t *sightings = g_new0(uint8_t, origins->len);
    struct cutter cutter = {survey, rules,   regions, origins, knows_allocator,
                            claims, modules, 0,       pieces,  sightings};
    const struct mapping *mappings = (const struct mapping *)survey->mappings->data;

    for (guint i = 0; i < survey->labels->len; i++)
        add_claims(claims, &g_array_index(survey->labels, struct label, i));
    for (guint i = 0; i < survey->mappings->len; i++) {
        if (mappings[i].inode && (mappings[i].protection & PROT_EXEC))
            g_hash_table_add(modules, mappings[i].path);
    }
    for (guint i = 0; i < survey->mappings->len; i++) {
        guint first = pieces->len;
        cut_mapping(&cutter, &mappings[i]);
        share_usage(survey->residency, &mappings[i], &g_array_index(pieces, struct piece, first),
                    pieces->len - first);
    }
    for (guint i = 0; !knows_allocator && i < origins->len; i++) {
        if (sightings[i])
            g_array_index(origins, struct origin, i).lies_in_heap = sightings[i] == SEEN_IN_HEAP;
    }
    return pieces;
}

guint layout_find(const GArray *pieces, uint64_t address)
{
    guint low = 0, high = pieces->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(pieces, struct piece, middle).entry.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
