#include "allocators/plan.h"

#include "allocators/exits.h"
#include "base/text.h"

struct planner {
    const struct module *module;
    struct code *code;
    GHashTable *entries;   /* address to struct plan_entry, which opens with its struct function */
    GHashTable *entrances; /* addresses of the probes that start a call */
    GHashTable *probed;    /* addresses of all the probes */
};

/* An entry and the place where its calls are caught. */
struct placed {
    const struct plan_entry *entry;
    struct probe_point point;
};

static void note(const struct plan_entry *entry, const char *problem)
{
    g_autofree char *name = text_printable(entry->name);
    g_autofree char *module = text_printable(module_name(entry->allocator->module));
    g_ptr_array_add(entry->allocator->notes,
                    g_strdup_printf("%s in %s %s.", name, module, problem));
}

static void add_point(struct planner *planner, const struct plan_entry *entry,
                      struct probe_point point)
{
    point.call.heap = entry->heap;
    if (module_file_offset(planner->module, point.address, &point.file_offset) &&
        g_hash_table_add(planner->probed, ADDRESS_KEY(point.address)))
        g_array_append_val(entry->allocator->points, point);
}

/* Returns whether the entry is the first at its address. */
static bool claim_address(struct planner *planner, struct plan_entry *entry)
{
    void *key = ADDRESS_KEY(entry->function.range.start);
    struct plan_entry *first = g_hash_table_lookup(planner->entries, key);
    if (!first)
        return g_hash_table_insert(planner->entries, key, entry);
    if (first->heap != entry->heap)
        note(entry, "is already traced under another name, so the pool does not count its calls");
    else if (entry->function.meaning.throws)
        first->policy = RESULT_BY_EXITS;
    first->may_be_wrapper &= entry->may_be_wrapper;
    return false;
}

/* A pool's calls count on its own heap, whatever it passes them on to. */
static bool is_seen_elsewhere(struct planner *planner, const struct plan_entry *entry,
                              GHashTable *general)
{
    return entry->heap == 0 && (entrance_is_stub(planner->code, &entry->function, general) ||
                                (entry->may_be_wrapper &&
                                 entrance_is_wrapper(planner->code, &entry->function, general)));
}

/* Whether the call goes on in an entry point whose own probes will report the block. */
static bool hands_over(struct planner *planner, const struct plan_entry *entry,
                       const struct instruction *jump)
{
    struct destination to = code_destination(planner->code, jump);
    const struct plan_entry *other = g_hash_table_lookup(planner->entries, ADDRESS_KEY(to.address));
    if (other)
        return other->heap == entry->heap;
    return entry->heap == 0 && to.import && catalog_find(to.import);
}

static bool find_exits(struct planner *planner, const struct plan_entry *entry, GArray *exits)
{
    g_autoptr(Body) body = body_read(planner->code, entry->function.range.start, planner->entries);
    bool all = exits_find(planner->code, body, planner->entrances, exits);
    for (unsigned i = 0; i < body->departures->len; i++)
        all &= hands_over(planner, entry, body->departures->pdata[i]);
    return all;
}

static void add_call(struct planner *planner, const struct plan_entry *entry,
                     struct probe_point entrance)
{
    if (entrance.call.kind == CALL_FREE) {
        add_point(planner, entry, entrance);
        return;
    }
    g_autoptr(GArray) exits = g_array_new(false, false, sizeof(struct probe_point));
    bool by_exits = entry->policy != RESULT_BY_RETURN_PROBE && find_exits(planner, entry, exits);
    if (!by_exits && entry->policy != RESULT_BY_EXITS) {
        entrance.call.has_return_probe = true;
        add_point(planner, entry, entrance);
        return;
    }
    if (!by_exits && exits->len == 0) {
        note(entry, "is not traced: a return probe could harm the process, and the places where "
                    "it returns could not be found");
        return;
    }
    if (!by_exits)
        note(entry, "is traced in part: a return probe could harm the process, and not every "
                    "place where it returns could be found");
    add_point(planner, entry, entrance);
    for (unsigned i = 0; i < exits->len; i++)
        add_point(planner, entry, g_array_index(exits, struct probe_point, i));
}

static void place_entrance(struct planner *planner, const struct plan_entry *entry, GArray *placed)
{
    struct placed place = {.entry = entry};
    if (entrance_find(planner->code, &entry->function, planner->entries, &place.point) &&
        g_hash_table_add(planner->entrances, ADDRESS_KEY(place.point.address)))
        g_array_append_val(placed, place);
    else
        note(entry, "is not traced: it has no safe place for a probe");
}

/* A function ends where the next entry point starts, even if it runs on into it. */
static void end_at_next_entry(struct plan_entry *entry, const GPtrArray *distinct)
{
    struct code_range *range = &entry->function.range;
    for (unsigned i = 0; i < distinct->len; i++) {
        uint64_t start = ((const struct plan_entry *)distinct->pdata[i])->function.range.start;
        if (start > range->start && start < range->end)
            range->end = start;
    }
}

void plan_probes(const struct module *module, GPtrArray *entries)
{
    g_autoptr(Code) code = code_open(module);
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) general = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) entrances = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) probed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) distinct = g_ptr_array_new();
    g_autoptr(GArray) placed = g_array_new(false, false, sizeof(struct placed));
    struct planner planner = {module, code, by_address, entrances, probed};

    for (unsigned i = 0; i < entries->len; i++) {
        struct plan_entry *entry = entries->pdata[i];
        if (!claim_address(&planner, entry))
            continue;
        g_ptr_array_add(distinct, entry);
        if (entry->heap == 0)
            g_hash_table_insert(general, ADDRESS_KEY(entry->function.range.start), entry);
    }
    /* All entrances come first, so that exits can keep clear of them. */
    for (unsigned i = 0; i < distinct->len; i++) {
        struct plan_entry *entry = distinct->pdata[i];
        end_at_next_entry(entry, distinct);
        g_array_append_val(entry->allocator->entries, entry->function.range);
        if (!is_seen_elsewhere(&planner, entry, general))
            place_entrance(&planner, entry, placed);
    }
    for (unsigned i = 0; i < placed->len; i++) {
        const struct placed *place = &g_array_index(placed, struct placed, i);
        add_call(&planner, place->entry, place->point);
    }
}
