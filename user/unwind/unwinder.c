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
    GPtrArray *runtimes;
    struct target *target; /* NULL until there is a runtime */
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
                                  .runtimes = g_ptr_array_new(),
                                  .find_code = find_code,
                                  .context = context};
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    unwinder_remove_code(unwinder, 0, UINT64_MAX, unwinder->space);
    g_hash_table_unref(unwinder->rules);
    g_ptr_array_unref(unwinder->runtimes);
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

static bool ask_runtimes(const struct unwinder *unwinder, uint64_t address, union rule *rule)
{
    for (guint i = 0; i < unwinder->runtimes->len; i++) {
        struct runtime *runtime = unwinder->runtimes->pdata[i];
        if (runtime->type->find_rule(runtime, address, rule))
            return true;
    }
    return false;
}

static void teach_rule(struct unwinder *unwinder, uint64_t address, union rule rule)
{
    if (g_hash_table_size(unwinder->rules) < MAX_KEPT_RULES)
        g_hash_table_insert(unwinder->rules, (void *)(uintptr_t)address,
                            (void *)(uintptr_t)rule.bits);
    rule_table_put(unwinder->table, unwinder->space, address, rule);
}

/* A runtime knows them only once it has started, and a full table may have pushed them out. */
static void teach_counters(struct unwinder *unwinder)
{
    union rule rule;
    for (uint64_t key = EPOCH_COUNTER_KEY; key <= COMPILATION_COUNTER_KEY; key++)
        if (ask_runtimes(unwinder, key, &rule))
            teach_rule(unwinder, key, rule);
}

void unwinder_add_runtime(struct unwinder *unwinder, struct runtime *runtime, struct target *target)
{
    g_ptr_array_add(unwinder->runtimes, runtime);
    unwinder->target = target;
    teach_counters(unwinder);
}

static union rule learn_rule(struct unwinder *unwinder, uint64_t address)
{
    const struct code *code = code_map_find(unwinder->code, address);
    union rule rule;
    if (!(code && code->loaded.module) && ask_runtimes(unwinder, address, &rule)) {
        teach_counters(unwinder);
        return rule;
    }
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

static union rule known_rule(const struct unwinder *unwinder, uint64_t address)
{
    void *key = (void *)(uintptr_t)address;
    return (union rule){.bits = (uintptr_t)g_hash_table_lookup(unwinder->rules, key)};
}

WALK_INLINE union rule walker_rule(struct walker *walker, __u64 address)
{
    struct unwinder *unwinder = walker->unwinder;
    union rule rule = known_rule(unwinder, address);
    if (rule.bits) {
        rule_table_put(unwinder->table, unwinder->space, address, rule);
        return rule;
    }
    rule = learn_rule(unwinder, address);
    if (rule.kind != RULE_UNKNOWN)
        teach_rule(unwinder, address, rule);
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

WALK_INLINE __u64 walker_peek(struct walker *walker, __u64 address)
{
    uint64_t word;
    return target_read_memory(walker->unwinder->target, address, &word, sizeof word) ? word : 0;
}

/* They came with the copy. */
WALK_INLINE void walker_load_hijacked(struct walker *walker G_GNUC_UNUSED)
{
}

/* One raw frame may be several methods, or none. */
static bool locate_in_runtime(const struct unwinder *unwinder, const struct raw_frame *frame,
                              uint32_t epoch, GArray *locations)
{
    const GPtrArray *named = NULL;
    for (guint i = 0; !named && i < unwinder->runtimes->len; i++) {
        struct runtime *runtime = unwinder->runtimes->pdata[i];
        named = runtime->type->name_frame(runtime, frame, epoch);
    }
    for (guint i = 0; named && i < named->len; i++) {
        struct location location = {.named = named->pdata[i]};
        location.kind = location.named->kind;
        g_array_append_val(locations, location);
    }
    return named;
}

static void locate(const struct unwinder *unwinder, const struct raw_frame *frame, uint32_t epoch,
                   GArray *locations)
{
    const struct code *code =
        frame->extra == RAW_FRAME_NATIVE ? code_map_find(unwinder->code, frame->address) : NULL;
    if (!(code && code->loaded.module) && locate_in_runtime(unwinder, frame, epoch, locations))
        return;
    struct location location = {.kind = FRAME_JIT, .address = frame->address};
    if (code && code->loaded.module)
        location = (struct location){.kind = FRAME_NATIVE,
                                     .module = code->loaded.module,
                                     .address = frame->address - code->loaded.bias};
    location.signal_return = known_rule(unwinder, frame->address).kind == RULE_SIGNAL;
    g_array_append_val(locations, location);
}

/* A runtime's rule is missed when it has outlived its code, and is then learned afresh. */
static void step(struct walker *walker)
{
    walk_step(walker);
    if (walker->walk.status == WALK_MISSED &&
        g_hash_table_remove(walker->unwinder->rules, (void *)(uintptr_t)walker->walk.address)) {
        walker->walk.status = WALK_RUNNING;
        walk_step(walker);
    }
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
        step(&walker);

    for (uint32_t i = 0; i < walker.walk.depth; i++)
        locate(unwinder, &walker.frames[i], walker.walk.epoch, locations);
    return walker.walk.status == WALK_COMPLETE;
}
