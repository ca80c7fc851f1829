#include "runtime/hotspot/blocks.h"

#include "analysis/categories.h"
#include "base/sampling.h"
#include "base/units.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/sites.h"

#define GLIBC_MAPPED 2
#define MAX_MEASURED 200000 /* blocks, since each takes a read */

struct role {
    bool holds_chunks;
    bool in_glibc;
    struct agent_total *agent;
};

struct visit {
    const struct vm_findings *findings;
    const struct vm *vm;
    GHashTable *roles; /* by site id */
    struct block_totals *totals;
    uint64_t sample_bytes;
    uint64_t measured;
};

static void add_chunk(struct visit *visit, const struct block *block)
{
    const struct chunk *chunk = arenas_find_chunk(
        visit->findings->arenas, block->address + (visit->findings->nmt_overhead ? NMT_HEADER : 0));
    if (!chunk || chunk->length >= block->size)
        return;
    struct arena_total *owner = &visit->totals->owners[chunk->tag];
    double weight = sampling_weight(block->size, visit->sample_bytes);
    owner->usage.reserved = owner->usage.committed += sampling_scale(chunk->length, weight);
    owner->usage.resident += sampling_scale(chunk->weight.resident, weight);
    owner->usage.swap += sampling_scale(chunk->weight.swap, weight);
    owner->arenas += sampling_scale(chunk->first, weight);
}

static void add_agent_block(struct visit *visit, const struct role *role, const struct block *block)
{
    struct agent_total *agent = role->agent;
    double weight = sampling_weight(block->size, visit->sample_bytes);
    agent->bytes +=
        sampling_scale(minus_or_zero(block->size, visit->findings->nmt_overhead), weight);
    agent->count += sampling_scale(1, weight);
    if (!role->in_glibc || visit->measured++ >= MAX_MEASURED)
        return;
    uint64_t header = vm_read(visit->vm, block->address - 8, 8);
    uint64_t usable = (header & ~7ull) - (header & GLIBC_MAPPED ? 16 : 8);
    /* The block may have been freed since. */
    if (usable - block->size <= (uint64_t)getpagesize() * 2) {
        agent->usable_bytes += sampling_scale(usable, weight);
        agent->usable_count += sampling_scale(1, weight);
    }
}

static void visit_blocks(const struct block *blocks, size_t count, void *context)
{
    struct visit *visit = context;
    for (size_t i = 0; i < count; i++) {
        const struct role *role =
            g_hash_table_lookup(visit->roles, GUINT_TO_POINTER(blocks[i].site));
        if (role && role->holds_chunks)
            add_chunk(visit, &blocks[i]);
        else if (role)
            add_agent_block(visit, role, &blocks[i]);
    }
}

static struct agent_total *find_agent(GPtrArray *agents, const char *library)
{
    for (guint i = 0; i < agents->len; i++)
        if (g_str_equal(((struct agent_total *)agents->pdata[i])->library, library))
            return agents->pdata[i];
    struct agent_total *agent = g_new0(struct agent_total, 1);
    agent->library = library;
    g_ptr_array_add(agents, agent);
    return agent;
}

void blocks_add_up(const struct vm_findings *findings, const struct vm *vm, struct ledger *ledger,
                   const struct process_snapshot *process, struct block_totals *totals)
{
    g_autoptr(GHashTable) roles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    *totals = (struct block_totals){.agents = g_ptr_array_new_with_free_func(g_free)};
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        if (site->kind != SITE_MALLOC || !site->live_count)
            continue;
        const char *agent =
            g_str_equal(site->category, NMT_INTERNAL) ? sites_agent(site->backtrace) : NULL;
        struct role role = {
            .holds_chunks = g_str_equal(site->category, NMT_ARENA_CHUNK),
            .in_glibc = !process->exited && g_strcmp0(site->allocator, "glibc") == 0,
            .agent = agent ? find_agent(totals->agents, agent) : NULL,
        };
        if (role.holds_chunks || role.agent)
            g_hash_table_insert(roles, GUINT_TO_POINTER(site->id), g_memdup2(&role, sizeof(role)));
    }
    struct visit visit = {findings, vm, roles, totals, process->sample_bytes, 0};
    if (ledger && g_hash_table_size(roles))
        ledger_visit_blocks(ledger, visit_blocks, &visit);
}
