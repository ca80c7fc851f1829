#include "unwind/unwinder.h"

#include "unwind/cfi.h"
#include "unwind/rule_table.h"

#include <string.h>

/* Past this, new rules still go to the probes, but are learned again in each new space. */
#define MAX_KEPT_RULES (4 * RULE_ENTRIES)

struct unwinder {
    struct rule_entry *table;
    uint32_t space;
    GArray *code;
    GHashTable *rules; /* address to the rule's bits */
    code_finder *find_code;
    void *context;
};

struct walker {
    struct unwinder *unwinder;
    const struct sent_walk *sent;
    struct walk walk;
    struct raw_frame frames[MAX_FRAMES];
};

#include "walk.h"

struct unwinder *unwinder_new(struct rule_entry *table, uint32_t space, code_finder *find_code,
                              void *context)
{
    struct unwinder *unwinder = g_new(struct unwinder, 1);
    *unwinder = (struct unwinder){.table = table,
                                  .space = space,
                                  .code = code_map_new(),
                                  .rules = g_hash_table_new(NULL, NULL),
                                  .find_code = find_code,
                                  .context = context};
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    unwinder_remove_code(unwinder, 0, UINT64_MAX, unwinder->space);
    g_hash_table_unref(unwinder->rules);
    g_array_unref(unwinder->code);
    g_free(unwinder);
}

const GArray *unwinder_code(const struct unwinder *unwinder)
{
    return unwinder->code;
}

uint32_t unwinder_space(const struct unwinder *unwinder)
{
    return unwinder->space;
}

uint64_t unwinder_rule_count(const struct unwinder *unwinder)
{
    return g_hash_table_size(unwinder->rules);
}

void unwinder_remove_code(struct unwinder *unwinder, uint64_t start, uint64_t end, uint32_t space)
{
    code_map_remove(unwinder->code, start, end);
    GHashTableIter rules;
    void *key, *bits;
    g_hash_table_iter_init(&rules, unwinder->rules);
    while (g_hash_table_iter_next(&rules, &key, &bits)) {
        uint64_t address = (uintptr_t)key;
        bool gone = address >= start && address <= end - 1;
        if (gone || space != unwinder->space)
            rule_table_remove(unwinder->table, unwinder->space, address);
        if (gone)
            g_hash_table_iter_remove(&rules);
        else
            rule_table_put(unwinder->table, space, address, (union rule){.bits = (uintptr_t)bits});
    }
    unwinder->space = space;
}

void unwinder_add_code(struct unwinder *unwinder, const struct code *code)
{
    unwinder_remove_code(unwinder, code->start, code->end, unwinder->space);
    code_map_add(unwinder->code, code);
}

static union rule learn_rule(struct unwinder *unwinder, uint64_t address)
{
    const struct code *code = code_map_find(unwinder->code, address);
    if (!code) {
        if (!unwinder->find_code(unwinder->context))
            return (union rule){.kind = RULE_UNKNOWN};
        code = code_map_find(unwinder->code, address);
    }
    if (!code)
        return (union rule){.kind = RULE_NOT_CODE};
    if (!code->loaded.module)
        return FRAME_POINTER_RULE;
    return cfi_rule(code->loaded.module, address - code->loaded.bias);
}

WALK_INLINE union rule walker_rule(struct walker *walker, __u64 address)
{
    struct unwinder *unwinder = walker->unwinder;
    void *key = (void *)(uintptr_t)address;
    union rule rule = {.bits = (uintptr_t)g_hash_table_lookup(unwinder->rules, key)};
    if (!rule.bits) {
        rule = learn_rule(unwinder, address);
        if (rule.kind == RULE_UNKNOWN)
            return rule;
        if (g_hash_table_size(unwinder->rules) < MAX_KEPT_RULES)
            g_hash_table_insert(unwinder->rules, key, (void *)(uintptr_t)rule.bits);
    }
    rule_table_put(unwinder->table, unwinder->space, address, rule);
    return rule;
}

WALK_INLINE __u64 walker_read(struct walker *walker, __u64 address)
{
    const struct sent_walk *sent = walker->sent;
    uint64_t offset = address - sent->copy_address, word = 0;
    if (offset < sent->copy_size && sent->copy_size - offset >= sizeof word)
        memcpy(&word, sent->copy + offset, sizeof word);
    return word;
}

/* They came with the copy. */
WALK_INLINE void walker_load_hijacked(struct walker *walker G_GNUC_UNUSED)
{
}

static void locate(const struct unwinder *unwinder, const struct raw_frame *frame,
                   GArray *locations)
{
    const struct code *code = code_map_find(unwinder->code, frame->address);
    struct location location = {.kind = FRAME_JIT, .address = frame->address};
    if (code && code->loaded.module)
        location = (struct location){.kind = FRAME_NATIVE,
                                     .module = code->loaded.module,
                                     .address = frame->address - code->loaded.bias};
    g_array_append_val(locations, location);
}

bool unwinder_finish(struct unwinder *unwinder, const struct sent_walk *sent, GArray *locations)
{
    struct walker walker;
    walker.unwinder = unwinder;
    walker.sent = sent;
    walker.walk = *sent->walk;
    memcpy(walker.frames, sent->frames, walker.walk.depth * sizeof *sent->frames);
    if (walker.walk.status == WALK_MISSED)
        walker.walk.status = WALK_RUNNING;
    while (walker.walk.status == WALK_RUNNING)
        walk_step(&walker);

    for (uint32_t i = 0; i < walker.walk.depth; i++)
        locate(unwinder, &walker.frames[i], locations);
    return walker.walk.status == WALK_COMPLETE;
}
