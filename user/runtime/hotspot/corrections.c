#include "runtime/hotspot/corrections.h"

#include "analysis/categories.h"
#include "runtime/hotspot/blocks.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/sites.h"

static void move_malloc(struct process_snapshot *process, const char *from, const char *to,
                        struct usage usage)
{
    struct category *source = process_snapshot_category(process, from);
    if (!source || !usage.committed || g_str_equal(from, to))
        return;
    usage.reserved = usage.committed = MIN(usage.committed, source->malloc_bytes);
    source->malloc_bytes -= usage.committed;
    categories_move(process, from, to, &usage);
    categories_get(process, to)->malloc_bytes += usage.committed;
}

static void move_nmt_headers(const struct vm *vm, uint64_t overhead,
                             struct process_snapshot *process)
{
    for (guint tag = 0; overhead && tag < vm->tag_names->len; tag++) {
        const char *name = vm->tag_names->pdata[tag];
        const struct category *category = process_snapshot_category(process, name);
        if (category)
            move_malloc(process, name, NMT_ITSELF,
                        (struct usage){.committed = category->malloc_count * overhead});
    }
}

static void move_arenas(const struct vm *vm, const struct block_totals *totals,
                        struct process_snapshot *process)
{
    for (guint tag = 0; tag < vm->tag_names->len; tag++) {
        const struct arena_total *owner = &totals->owners[tag];
        const char *name = vm->tag_names->pdata[tag];
        if (!owner->usage.committed || g_str_equal(name, NMT_ARENA_CHUNK))
            continue;
        move_malloc(process, NMT_ARENA_CHUNK, name, owner->usage);
        categories_detail(process, name, DETAIL_ARENA, owner->usage.committed, owner->arenas);
    }
}

static void list_agents(const GPtrArray *agents, struct process_snapshot *process)
{
    for (guint i = 0; i < agents->len; i++) {
        const struct agent_total *agent = agents->pdata[i];
        g_autofree char *requested = g_strdup_printf("JVMTI %s requested", agent->library);
        g_autofree char *usable = g_strdup_printf("JVMTI %s usable", agent->library);
        categories_detail(process, NMT_INTERNAL, requested, agent->bytes, agent->count);
        if (agent->usable_count)
            categories_detail(process, NMT_INTERNAL, usable, agent->usable_bytes,
                              agent->usable_count);
    }
}

static void list_direct_buffers(const struct vm *vm, uint64_t overhead,
                                struct process_snapshot *process)
{
    const char *category = sites_unsafe_category(vm);
    uint64_t bytes = 0, count = 0;
    for (guint i = 0; i < process->sites->len; i++) {
        const struct site *site = &g_array_index(process->sites, struct site, i);
        if (site->kind == SITE_MALLOC && g_str_equal(site->category, category) &&
            sites_is_direct_buffer(site->backtrace)) {
            bytes += site->live_bytes - site->live_count * overhead;
            count += site->live_count;
        }
    }
    if (count)
        categories_detail(process, category, "direct buffers", bytes, count);
}

static void count_zgc_heap_once(uint64_t file_bytes, struct process_snapshot *process)
{
    struct category *heap = process_snapshot_category(process, CATEGORY_JAVA_HEAP);
    if (!heap || !file_bytes)
        return;
    if (heap->usage.committed >= 2 * file_bytes)
        process_snapshot_note(process, "ZGC maps the heap three times, and RSS counts a page once "
                                       "for each mapping that has used it.");
    heap->usage.committed = file_bytes;
}

static void add_notes(const struct vm_findings *findings, const struct vm *vm, bool counts_mallocs,
                      struct process_snapshot *process)
{
    if (!vm->tag_names->len)
        process_snapshot_note(
            process, "libjvm.so has no symbols: its mallocs have no NMT category, and metaspace, "
                     "JVMTI and long thread names cannot be read.");
    else if (!findings->ranges.metaspace_found)
        process_snapshot_note(process, "This JVM's metaspace could not be read.");
    if (!findings->ranges.heap_found)
        process_snapshot_note(process, "This JVM's heap could not be found.");
    if (!counts_mallocs)
        process_snapshot_note(process, "The JVM's categories hold its mappings. Its mallocs are "
                                       "under " CATEGORY_UNTRACED_HEAP ".");
    else if (!process->from_start)
        process_snapshot_note(process,
                              "The JVM's mallocs, direct buffers among them, count only "
                              "since the attach; older ones are " CATEGORY_UNTRACED_HEAP ".");
}

void corrections_apply(const struct vm_findings *findings, const struct vm *vm,
                       struct ledger *ledger, struct process_snapshot *process)
{
    struct block_totals totals;
    uint64_t overhead = findings->nmt_overhead;
    blocks_add_up(findings, vm, ledger, process, &totals);
    if (findings->classes)
        categories_detail(process, NMT_CLASS, DETAIL_CLASSES, 0, findings->classes);
    if (findings->array_classes)
        categories_detail(process, NMT_CLASS, DETAIL_ARRAY_CLASSES, 0, findings->array_classes);
    if (process->threads)
        categories_detail(process, CATEGORY_THREAD, vm->version >= 21 ? "threads" : "thread", 0,
                          process->threads);
    move_nmt_headers(vm, overhead, process);
    move_arenas(vm, &totals, process);
    list_agents(totals.agents, process);
    list_direct_buffers(vm, overhead, process);
    count_zgc_heap_once(findings->ranges.heap_file_bytes, process);
    add_notes(findings, vm, ledger && process->level != LEVEL_MINIMAL, process);
    g_ptr_array_unref(totals.agents);
}
