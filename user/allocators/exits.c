#include "allocators/exits.h"

/* How many instructions we look at, in all, to replace one return. */
enum {
    MOST_STEPS = 2000,
    LONGEST_TAIL = 32
};

struct finder {
    struct code *code;
    GHashTable *taken;
    GHashTable *sources; /* address to a GPtrArray of the instructions that lead there */
    GArray *points;
    int steps_left;
};

static void add_source(GHashTable *sources, uint64_t address, const struct instruction *source)
{
    GPtrArray *list = g_hash_table_lookup(sources, ADDRESS_KEY(address));
    if (!list)
        g_hash_table_insert(sources, ADDRESS_KEY(address), list = g_ptr_array_new());
    g_ptr_array_add(list, (void *)source);
}

static GHashTable *sources_in(const struct body *body)
{
    GHashTable *sources =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < body->instructions->len; i++) {
        const struct instruction *instruction = body->instructions->pdata[i];
        if (falls_through(instruction))
            add_source(sources, instruction->next, instruction);
        if (jumps(instruction))
            add_source(sources, instruction->target, instruction);
    }
    return sources;
}

/* The register that holds the result just before this address, if every path from there returns
 * that value and leaves the frame and the caller's registers as they are. Else none. */
static register_set result_holder(struct finder *finder, uint64_t address, unsigned depth)
{
    const struct instruction *at = code_at(finder->code, address);
    if (!at || depth > LONGEST_TAIL || --finder->steps_left < 0)
        return 0;
    if (at->flow == FLOW_RETURN)
        return REGISTER_BIT(arch_result_register());
    if (at->touches_frame || (at->written & arch_callee_saved_registers()))
        return 0;

    register_set holder =
        result_holder(finder, at->flow == FLOW_JUMP ? at->target : at->next, depth + 1);
    if (at->flow == FLOW_BRANCH && holder != result_holder(finder, at->target, depth + 1))
        return 0;
    return holder & at->written ? at->copy_from : holder;
}

static bool add_point(struct finder *finder, const struct instruction *at, register_set holder)
{
    if (!at->can_probe || g_hash_table_contains(finder->taken, ADDRESS_KEY(at->address)))
        return false;
    struct probe_point point = {
        .address = at->address,
        .emulated = at->emulated,
        .call = {CALL_RESULT, __builtin_ctzll(holder), OPERAND_NONE, OPERAND_NONE},
    };
    g_array_append_val(finder->points, point);
    return true;
}

/* A fast path often ends with a branch that it does not take. Only that side gets a condition, so
 * that two returns never ask for opposite ones at one address. */
static bool add_untaken_branch(struct finder *finder, const struct instruction *branch)
{
    register_set holder = result_holder(finder, branch->next, 0);
    if (branch->test == TAKEN_OTHERWISE || !branch->emulated || !holder ||
        !add_point(finder, branch, holder))
        return false;
    g_array_index(finder->points, struct probe_point, finder->points->len - 1).call.condition =
        branch->test == TAKEN_IF_EQUAL ? WHEN_NOT_EQUAL : WHEN_EQUAL;
    return true;
}

static bool cover_from_before(struct finder *finder, const struct instruction *instruction);

static bool cover_step(struct finder *finder, const struct instruction *from, uint64_t to)
{
    register_set holder = result_holder(finder, from->address, 0);
    if (!holder)
        return from->target != to && add_untaken_branch(finder, from);
    return from->emulated ? add_point(finder, from, holder) : cover_from_before(finder, from);
}

/* Covers every path that leads to an instruction with a probe on an emulated one before it. */
static bool cover_from_before(struct finder *finder, const struct instruction *instruction)
{
    const struct code_range *function = code_function(finder->code, instruction->address);
    if (!function || function->start == instruction->address)
        return false;
    const GPtrArray *sources =
        g_hash_table_lookup(finder->sources, ADDRESS_KEY(instruction->address));
    if (!sources)
        return instruction->is_filler; /* anything else is entered in a way that we can't see */

    for (unsigned i = 0; i < sources->len; i++)
        if (!cover_step(finder, sources->pdata[i], instruction->address))
            return false;
    return true;
}

static bool has_computed_jump(const struct body *body)
{
    for (unsigned i = 0; i < body->departures->len; i++)
        if (!((const struct instruction *)body->departures->pdata[i])->target)
            return true;
    return false;
}

bool exits_find(struct code *code, const struct body *body, GHashTable *taken, GArray *points)
{
    /* A breakpoint in what only looks like an instruction would corrupt the program. */
    if (!body->whole)
        return false;

    g_autoptr(GHashTable) sources = sources_in(body);
    struct finder finder = {code, taken, sources, points, 0};
    bool paths_known = !has_computed_jump(body), covered = true;
    for (unsigned i = 0; i < body->instructions->len; i++) {
        const struct instruction *instruction = body->instructions->pdata[i];
        if (instruction->flow != FLOW_RETURN)
            continue;
        unsigned length = points->len;
        finder.steps_left = MOST_STEPS;
        if (!instruction->emulated && paths_known && cover_from_before(&finder, instruction))
            continue;
        g_array_set_size(points, length);
        covered &= add_point(&finder, instruction, REGISTER_BIT(arch_result_register()));
    }
    /* memset returns its first argument. */
    for (unsigned i = 0; i < body->clearings->len; i++)
        covered &=
            add_point(&finder, body->clearings->pdata[i], REGISTER_BIT(arch_argument_register(1)));
    return covered;
}
