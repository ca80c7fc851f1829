/* A large block has a mapping of its own, which the kernel may have merged with its neighbours.
 * malloc keeps no list of these, only their total, so they are searched for until that is met. */
#include "runtime/glibc/private.h"

#include "base/units.h"

#include <sys/mman.h>

/* Pages looked at in the middle of mappings: a gigabyte's worth, in about half a second. */
#define MAX_DEEP_READS (1 << 18)

struct search {
    struct glibc *glibc;
    struct survey *survey;
    GHashTable *found;
    uint64_t missing;
    unsigned deep_reads;
};

/* Returns the size of the chunk that starts on this page, or 0. */
static uint64_t try_chunk(struct search *search, uint64_t start)
{
    uint64_t header[2];
    if (!residency_read(search->survey->residency, start, header, sizeof header) || header[0] ||
        header[1] - page_floor(header[1]) != IS_MMAPPED)
        return 0;
    uint64_t size = page_floor(header[1]);
    if (g_hash_table_contains(search->found, (void *)start))
        return size;
    if (!size || size > search->missing || start + size < start ||
        !glibc_is_anonymous(search->survey->mappings, start, start + size))
        return 0;
    g_hash_table_add(search->found, (void *)start);
    search->missing -= size;
    g_autofree char *owner = g_strdup_printf("malloc'd block of %s", units_size(size, 0).text);
    survey_label(search->survey, &(struct label){.kind = LABEL_BLOCK,
                                                 .start = start,
                                                 .end = start + size,
                                                 .category = CATEGORY_UNTRACED_HEAP,
                                                 .owner = owner});
    return size;
}

static void search_mapping(struct search *search, const struct mapping *mapping, bool deep)
{
    if (mapping->inode || !(mapping->protection & PROT_WRITE) || !mapping->resident)
        return;
    for (uint64_t at = mapping->start; search->missing && at < mapping->end;) {
        const struct segment *segment = glibc_segment(search->glibc->segments, at);
        uint64_t size = segment ? segment->limit - at : try_chunk(search, at);
        if (!size && (!deep || ++search->deep_reads > MAX_DEEP_READS))
            return;
        at = size ? at + size : residency_next(search->survey->residency, at + getpagesize());
    }
}

void glibc_survey_mapped_chunks(struct glibc *glibc, struct survey *survey)
{
    g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
    struct search search = {glibc, survey, found, glibc->mapped_bytes, 0};
    int passes = glibc->mapped_bytes == UINT64_MAX ? 1 : 2;
    for (int pass = 0; pass < passes; pass++) {
        /* From the top down: a virtual machine's own heap, which is large, tends to lie low. */
        for (guint i = survey->mappings->len; search.missing && i-- > 0;)
            search_mapping(&search, &g_array_index(survey->mappings, struct mapping, i), pass > 0);
    }
}
