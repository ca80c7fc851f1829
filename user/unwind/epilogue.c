#include "unwind/epilogue.h"

#include "allocators/code.h"

enum {
    MOST_STEPS = 4000,
    MOST_FRAME_BYTES = 1 << 20,
    WORD = 8,
    CALL_ALIGNMENT = 16,
    NOWHERE = INT32_MIN,
};

/* Places on the stack are offsets from sp at the start, or from fp once from_fp is set. */
struct path {
    uint64_t address;
    int32_t sp;
    int32_t sp_at_call; /* or NOWHERE */
    bool from_fp;
    /* By stack_effect.stacked. What the path pushes and pops again says nothing of the caller. */
    int32_t pushed_at[3], popped_from[3];
};

static bool apply(struct path *path, const struct stack_effect *effect)
{
    if (effect->from_fp) {
        if (path->pushed_at[STACKED_FP] != NOWHERE || path->popped_from[STACKED_FP] != NOWHERE)
            return false;
        path->from_fp = true;
        path->sp = 0;
        path->sp_at_call = NOWHERE;
    }
    if (!effect->known || llabs((int64_t)path->sp + effect->change) > MOST_FRAME_BYTES)
        return false;
    int32_t top = path->sp, *pushed_at = &path->pushed_at[effect->stacked];
    path->sp += effect->change;
    if (effect->change < 0 && *pushed_at == NOWHERE)
        *pushed_at = path->sp;
    else if (effect->change > 0 && *pushed_at == NOWHERE)
        path->popped_from[effect->stacked] = top;
    for (size_t i = 0; i < G_N_ELEMENTS(path->pushed_at); i++)
        if (path->pushed_at[i] < path->sp)
            path->pushed_at[i] = NOWHERE;
    return true;
}

static int8_t slot_of(const struct path *path, int32_t place)
{
    int32_t words = place == NOWHERE ? SLOT_UNCHANGED : (place - path->sp) / WORD;
    return (int8_t)(words >= INT8_MIN && words <= INT8_MAX ? words : SLOT_LOST);
}

/* A path that runs past a call that never returns ends at the return of the next function. That
 * shows: its frame then holds only the return address, and calls need an aligned stack. */
static bool finish(const struct path *path, union rule *rule)
{
    *rule = (union rule){.kind = path->from_fp ? RULE_FP : RULE_SP,
                         .offset = path->sp,
                         .fp_slot = slot_of(path, path->popped_from[STACKED_FP]),
                         .bx_slot = slot_of(path, path->popped_from[STACKED_BX])};
    return path->sp > 0 &&
           (path->sp_at_call == NOWHERE || (path->sp - path->sp_at_call) % CALL_ALIGNMENT == 0);
}

/* Follows one path to its end, and leaves the other side of each branch for later. */
static bool follow(struct code *code, struct path path, GArray *later, GHashTable *seen,
                   union rule *rule)
{
    while (g_hash_table_size(seen) < MOST_STEPS &&
           g_hash_table_add(seen, ADDRESS_KEY(path.address))) {
        const struct instruction *instruction = code_at(code, path.address);
        if (!instruction || instruction->flow == FLOW_TRAP || !apply(&path, &instruction->stack))
            return false;
        if (instruction->flow == FLOW_RETURN)
            return finish(&path, rule);
        if (instruction->flow == FLOW_CALL && path.sp_at_call == NOWHERE)
            path.sp_at_call = path.sp;
        if (instruction->flow == FLOW_CALL && (path.sp - path.sp_at_call) % CALL_ALIGNMENT)
            return false;
        path.address = instruction->target;
        if (instruction->flow == FLOW_BRANCH)
            g_array_append_val(later, path);
        if (instruction->flow != FLOW_JUMP)
            path.address = instruction->next;
    }
    return false;
}

/* A C library starts main and each thread with exit(function()), through a pointer. */
static bool ends_the_thread(struct module *module, const struct instruction *call)
{
    static const char *const names[] = {"exit", "pthread_exit", "__libc_start_main"};
    const struct instruction *next = call->target ? NULL : code_at(code_of(module), call->next);
    for (int moves = 0; next && next->flow == FLOW_NEXT && moves < 2; moves++)
        next = code_at(code_of(module), next->next);
    if (!next || next->flow != FLOW_CALL || !next->target)
        return false;
    struct symbol found[G_N_ELEMENTS(names)];
    module_find_symbols(module, names, G_N_ELEMENTS(names), found);
    return found[2].address &&
           (next->target == found[0].address || next->target == found[1].address);
}

bool epilogue_rule(struct module *module, uint64_t address, union rule *rule)
{
    struct code *code = code_of(module);
    struct instruction call;
    bool in_call = code_call_before(code, address + 1, &call);
    if (in_call && ends_the_thread(module, &call)) {
        *rule = (union rule){.kind = RULE_OUTERMOST};
        return true;
    }
    struct path path = {.address = address + in_call,
                        .sp_at_call = in_call ? 0 : NOWHERE,
                        .pushed_at = {NOWHERE, NOWHERE, NOWHERE},
                        .popped_from = {NOWHERE, NOWHERE, NOWHERE}};
    g_autoptr(GArray) later = g_array_new(FALSE, FALSE, sizeof path);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_array_append_val(later, path);
    for (guint i = 0; i < later->len; i++)
        if (follow(code, g_array_index(later, struct path, i), later, seen, rule))
            return true;
    return false;
}
