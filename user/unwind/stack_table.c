#include "unwind/stack_table.h"

#include "walk_state.h"

struct stack_table {
    GHashTable *stacks;
    uint64_t bytes;
};

static guint stack_hash(const void *data)
{
    const struct stack *stack = data;
    uint64_t hash = stack->complete;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct location *location = &stack->locations[i];
        hash = hash_mix(hash + (uintptr_t)location->module + (uintptr_t)location->named,
                        location->address);
    }
    return (guint)hash;
}

static gboolean stack_equal(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;
    if (a->depth != b->depth || a->complete != b->complete)
        return FALSE;
    for (uint32_t i = 0; i < a->depth; i++) {
        const struct location *x = &a->locations[i], *y = &b->locations[i];
        if (x->address != y->address || x->module != y->module || x->kind != y->kind ||
            x->named != y->named)
            return FALSE;
    }
    return TRUE;
}

static void stack_free(void *data)
{
    g_autofree struct stack *stack = data;
    for (uint32_t i = 0; i < stack->depth; i++)
        g_clear_pointer(&stack->locations[i].named, frame_unref);
}

struct stack_table *stack_table_new(void)
{
    struct stack_table *table = g_new0(struct stack_table, 1);
    table->stacks = g_hash_table_new_full(stack_hash, stack_equal, stack_free, NULL);
    return table;
}

void stack_table_free(struct stack_table *table)
{
    g_hash_table_unref(table->stacks);
    g_free(table);
}

const struct stack *stack_table_intern(struct stack_table *table, const struct location *locations,
                                       uint32_t depth, bool complete, bool may_add)
{
    size_t size = sizeof(struct stack) + depth * sizeof *locations;
    g_autofree struct stack *stack = g_malloc(size);
    stack->complete = complete;
    stack->depth = depth;
    for (uint32_t i = 0; i < depth; i++)
        stack->locations[i] = locations[i];

    const struct stack *known = g_hash_table_lookup(table->stacks, stack);
    if (known || !may_add)
        return known;
    for (uint32_t i = 0; i < depth; i++) {
        if (locations[i].named)
            frame_ref(locations[i].named);
    }
    table->bytes += size;
    g_hash_table_add(table->stacks, stack);
    return g_steal_pointer(&stack);
}

uint64_t stack_table_bytes(const struct stack_table *table)
{
    return table->bytes;
}
