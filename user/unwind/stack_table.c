#include "unwind/stack_table.h"

#include "ledger/account.h"
#include "walk_state.h"

#include <string.h>

/* Many stacks are made of few locations, so each location is kept once. */
struct stack_table {
    GHashTable *locations, *stacks;
    uint64_t bytes;
};

static guint location_hash(const void *data)
{
    const struct location *location = data;
    return (guint)hash_mix((uintptr_t)location->module + (uintptr_t)location->named,
                           location->address);
}

static gboolean location_equal(const void *left, const void *right)
{
    const struct location *a = left, *b = right;
    return a->address == b->address && a->module == b->module && a->named == b->named &&
           a->kind == b->kind && a->tail_call == b->tail_call &&
           a->signal_return == b->signal_return;
}

static void location_free(void *data)
{
    g_autofree struct location *location = data;
    g_clear_pointer(&location->named, frame_unref);
}

static guint stack_hash(const void *data)
{
    const struct stack *stack = data;
    uint64_t hash = stack->complete;
    for (uint32_t i = 0; i < stack->depth; i++)
        hash = hash_mix(hash, (uintptr_t)stack->locations[i]);
    return (guint)hash;
}

static gboolean stack_equal(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;
    return a->depth == b->depth && a->complete == b->complete &&
           memcmp(a->locations, b->locations, a->depth * sizeof(struct location *)) == 0;
}

struct stack_table *stack_table_new(void)
{
    struct stack_table *table = g_new0(struct stack_table, 1);
    table->locations = g_hash_table_new_full(location_hash, location_equal, location_free, NULL);
    table->stacks = g_hash_table_new_full(stack_hash, stack_equal, g_free, NULL);
    return table;
}

void stack_table_free(struct stack_table *table)
{
    g_hash_table_unref(table->stacks);
    g_hash_table_unref(table->locations);
    g_free(table);
}

static const struct location *intern_location(struct stack_table *table,
                                              const struct location *location, bool may_add)
{
    const struct location *known = g_hash_table_lookup(table->locations, location);
    if (known || !may_add)
        return known;
    struct location *copy = g_memdup2(location, sizeof *location);
    if (copy->named)
        frame_ref(copy->named);
    table->bytes += sizeof *copy + CONTAINER_OVERHEAD;
    g_hash_table_add(table->locations, copy);
    return copy;
}

const struct stack *stack_table_intern(struct stack_table *table, const struct location *locations,
                                       uint32_t depth, bool complete, bool may_add)
{
    size_t size = sizeof(struct stack) + depth * sizeof(struct location *);
    g_autofree struct stack *stack = g_malloc(size);
    stack->complete = complete;
    stack->depth = depth;
    for (uint32_t i = 0; i < depth; i++) {
        if (!(stack->locations[i] = intern_location(table, &locations[i], may_add)))
            return NULL;
    }

    const struct stack *known = g_hash_table_lookup(table->stacks, stack);
    if (known || !may_add)
        return known;
    table->bytes += size + CONTAINER_OVERHEAD;
    g_hash_table_add(table->stacks, stack);
    return g_steal_pointer(&stack);
}

uint64_t stack_table_bytes(const struct stack_table *table)
{
    return table->bytes;
}
