#include "runtime/glibc/glibc.h"

#include "analysis/categories.h"
#include "base/units.h"
#include "runtime/glibc/private.h"

#include <gelf.h>

#define MAX_DATA_SIZE (64 * MB)

/* A static program has the note that glibc's start-up code brings, and no interpreter. */
static bool holds_glibc(const struct module *module, Elf *elf)
{
    if (g_str_has_prefix(module_name(module), "libc.so.6"))
        return true;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return false;
    }
    return elf_file_section(elf, ".note.ABI-tag") && !elf_file_section(elf, ".gnu.version_r");
}

static struct runtime *glibc_open(G_GNUC_UNUSED struct target *target,
                                  const struct loaded_module *loaded)
{
    g_autoptr(Elf) elf = module_begin_elf(loaded->module);
    if (!elf || !holds_glibc(loaded->module, elf))
        return NULL;
    struct glibc *glibc = g_new0(struct glibc, 1);
    glibc->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    glibc->scattered = g_array_new(FALSE, FALSE, sizeof(struct segment));
    glibc->cache_keys = g_hash_table_new(NULL, NULL);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) && segment.p_filesz) {
            glibc->data_start = (loaded->bias + segment.p_vaddr) & -sizeof(uint64_t);
            glibc->data_end = glibc->data_start + MIN(segment.p_filesz, MAX_DATA_SIZE);
        }
    }
    return &glibc->runtime;
}

static void forget_survey(struct glibc *glibc)
{
    for (guint i = 0; i < glibc->segments->len; i++)
        g_free(g_array_index(glibc->segments, struct segment, i).fast);
    g_array_set_size(glibc->segments, 0);
    g_hash_table_remove_all(glibc->cache_keys);
    glibc->mapped_bytes = glibc->unjoined_count = glibc->unjoined_bytes = 0;
    glibc->fast_bins_cut = false;
}

static void glibc_free(struct runtime *runtime)
{
    struct glibc *glibc = (struct glibc *)runtime;
    forget_survey(glibc);
    g_array_unref(glibc->segments);
    g_array_unref(glibc->scattered);
    g_hash_table_unref(glibc->cache_keys);
    g_free(glibc);
}

static void glibc_survey(struct runtime *runtime, struct survey *survey)
{
    struct glibc *glibc = (struct glibc *)runtime;
    forget_survey(glibc);
    glibc_survey_arenas(glibc, survey);
    glibc_survey_mapped_chunks(glibc, survey);
    glibc_survey_threads(glibc, survey);
}

static void glibc_walk_heap(struct runtime *runtime, struct survey *survey,
                            const struct label *heap, extent_visitor *visit, void *context)
{
    struct glibc *glibc = (struct glibc *)runtime;
    const struct segment *segment = glibc_segment(glibc->segments, heap->start);
    if (segment)
        glibc_walk(glibc, survey->residency, segment, visit, context);
}

static void glibc_correct(struct runtime *runtime, struct process_snapshot *process,
                          G_GNUC_UNUSED struct ledger *ledger)
{
    const struct glibc *glibc = (const struct glibc *)runtime;
    if (glibc->unjoined_count) {
        categories_detail(process, CATEGORY_THREAD, DETAIL_UNJOINED, glibc->unjoined_bytes,
                          glibc->unjoined_count);
        process_snapshot_note(process,
                              "%s exited without being joined or detached, which keeps %s of "
                              "stack mapped.",
                              units_count_of(glibc->unjoined_count, "thread").text,
                              units_size(glibc->unjoined_bytes, 0).text);
    }
    if (glibc->fast_bins_cut) {
        categories_get(process, CATEGORY_UNTRACED_HEAP)->estimated = true;
        categories_get(process, CATEGORY_ALLOCATOR_FREE)->estimated = true;
        process_snapshot_note(process, "malloc's lists of small free blocks were too long to "
                                       "follow, so some of Untraced Heap is free memory.");
    }
}

const struct runtime_type GLIBC_RUNTIME = {
    .open = glibc_open,
    .free = glibc_free,
    .survey = glibc_survey,
    .walk_heap = glibc_walk_heap,
    .correct = glibc_correct,
};
