#include "allocators/entrance.h"

#include "allocators/body.h"

enum {
    LONGEST_PREFIX = 64,
    LONGEST_WRAPPER = 256
}; /* in instructions */
enum {
    POINTER,
    SIZE,
    COUNT,
    OPERANDS
};

/* The state of a call just before one instruction of the straight run that its function opens
 * with. */
struct cursor {
    const struct instruction *at;
    register_set holders[OPERANDS];
    bool frame_touched;
    unsigned steps;
};

static register_set argument_holder(unsigned number)
{
    return number ? REGISTER_BIT(arch_argument_register(number)) : 0;
}

static struct cursor cursor_start(struct code *code, const struct function *function)
{
    const struct entry_point *meaning = &function->meaning;
    return (struct cursor){
        .at = code_at(code, function->range.start),
        .holders = {argument_holder(meaning->pointer), argument_holder(meaning->size),
                    argument_holder(meaning->count)},
    };
}

/* Fails where the run ends, or a probe could no longer read the call. */
static bool cursor_advance(struct cursor *cursor, struct code *code,
                           const struct function *function)
{
    const struct instruction *at = cursor->at;
    if (at->flow != FLOW_NEXT || at->next >= function->range.end ||
        ++cursor->steps > LONGEST_PREFIX)
        return false;

    /* A return probe replaces the word that the stack pointer points to, whatever it is. */
    cursor->frame_touched |= at->touches_frame;
    if (cursor->frame_touched && function->meaning.kind != CALL_FREE)
        return false;

    for (unsigned i = 0; i < OPERANDS; i++) {
        register_set before = cursor->holders[i];
        cursor->holders[i] = before & at->copy_from ? before | at->written : before & ~at->written;
        if (before && !cursor->holders[i])
            return false;
    }
    cursor->at = code_at(code, at->next);
    return cursor->at != NULL;
}

static uint8_t operand_in(register_set holders)
{
    return holders ? __builtin_ctzll(holders) : OPERAND_NONE;
}

/* Whether no instruction after first, up to last, can be reached but by way of first. */
static bool is_passed_once(struct code *code, const struct function *function, GHashTable *entries,
                           uint64_t first, uint64_t last)
{
    g_autoptr(Body) body = body_read(code, function->range.start, entries);
    for (unsigned i = 0; i < body->departures->len; i++) {
        const struct instruction *jump = body->departures->pdata[i];
        if (!jump->target && !jump->slot)
            return false; /* a switch could lead anywhere */
    }
    for (unsigned i = 0; i < body->instructions->len; i++) {
        const struct instruction *instruction = body->instructions->pdata[i];
        if (instruction->target > first && instruction->target <= last)
            return false;
    }
    return body->whole;
}

bool entrance_find(struct code *code, const struct function *function, GHashTable *entries,
                   struct probe_point *point)
{
    struct cursor first = cursor_start(code, function);
    if (!first.at)
        return false;
    while (!first.at->can_probe)
        if (!cursor_advance(&first, code, function))
            return false;

    struct cursor best = first;
    while (!best.at->emulated)
        if (!cursor_advance(&best, code, function)) {
            best = first;
            break;
        }
    if (best.at != first.at &&
        !is_passed_once(code, function, entries, first.at->address, best.at->address))
        best = first;

    *point = (struct probe_point){
        .address = best.at->address,
        .emulated = best.at->emulated,
        .call = {.kind = function->meaning.kind,
                 .pointer = operand_in(best.holders[POINTER]),
                 .size = operand_in(best.holders[SIZE]),
                 .count = operand_in(best.holders[COUNT])},
    };
    return true;
}

bool entrance_is_stub(struct code *code, const struct function *function, GHashTable *entries)
{
    struct cursor cursor = cursor_start(code, function);
    if (!cursor.at)
        return false;
    while (cursor.at->flow != FLOW_JUMP)
        if (!cursor_advance(&cursor, code, function))
            return false;

    uint64_t to = code_destination(code, cursor.at).address;
    const struct function *other = g_hash_table_lookup(entries, ADDRESS_KEY(to));
    if (!other || other == function || other->meaning.kind != function->meaning.kind)
        return false;
    struct cursor expected = cursor_start(code, other);
    for (unsigned i = 0; i < OPERANDS; i++)
        if ((cursor.holders[i] || expected.holders[i]) &&
            !(cursor.holders[i] & expected.holders[i]))
            return false;
    return true;
}

static bool enters_another(struct code *code, const struct function *function, GHashTable *entries,
                           const struct instruction *instruction)
{
    struct destination to = code_destination(code, instruction);
    const struct function *other = g_hash_table_lookup(entries, ADDRESS_KEY(to.address));
    const struct entry_point *meaning = to.import ? catalog_find(to.import) : NULL;
    if (other && other != function)
        meaning = &other->meaning;
    return meaning && (meaning->kind == CALL_FREE) == (function->meaning.kind == CALL_FREE);
}

bool entrance_is_wrapper(struct code *code, const struct function *function, GHashTable *entries)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GQueue) waiting = g_queue_new();
    bool enters = false;

    g_queue_push_tail(waiting, ADDRESS_KEY(function->range.start));
    while (waiting->length > 0) {
        void *key = g_queue_pop_head(waiting);
        if (!g_hash_table_add(seen, key))
            continue;
        const struct instruction *at = code_at(code, GPOINTER_TO_SIZE(key));
        if (!at || at->flow == FLOW_RETURN || g_hash_table_size(seen) > LONGEST_WRAPPER)
            return false;
        if (at->flow != FLOW_BRANCH && enters_another(code, function, entries, at)) {
            enters = true;
            continue;
        }
        if (jumps(at))
            g_queue_push_tail(waiting, ADDRESS_KEY(at->target));
        /* A call at the very end of a function does not return. */
        if (falls_through(at) && code_function(code, at->next) == code_function(code, at->address))
            g_queue_push_tail(waiting, ADDRESS_KEY(at->next));
    }
    return enters;
}
