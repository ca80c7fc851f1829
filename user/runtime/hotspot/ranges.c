#include "runtime/hotspot/ranges.h"

#include "runtime/hotspot/code.h"
#include "runtime/hotspot/g1.h"
#include "runtime/hotspot/metaspace.h"
#include "runtime/hotspot/names.h"
#include "snapshot/snapshot.h"

#include <sys/stat.h>

/* The archive's reservation is padded up to the class space, which is aligned to this at most. */
#define CDS_ALIGNMENT (16 << 20)

bool ranges_is_mapped(const struct survey *survey, uint64_t start, uint64_t size)
{
    if (!size || start + size < start)
        return false;
    for (uint64_t address = start; address < start + size;) {
        const struct mapping *mapping = maps_find(survey->mappings, address);
        if (!mapping)
            return false;
        address = mapping->end;
    }
    return true;
}

bool ranges_label_mapped(struct survey *survey, uint64_t start, uint64_t size, const char *category,
                         const char *owner)
{
    if (!ranges_is_mapped(survey, start, size))
        return false;
    survey_label(
        survey,
        &(struct label){.start = start, .end = start + size, .category = category, .owner = owner});
    return true;
}

static bool label_heap(const struct vm *vm, struct survey *survey)
{
    uint64_t region =
        vm_static(vm, "Universe::_collectedHeap", 8) + vm_value(vm, "CollectedHeap::_reserved");
    return ranges_label_mapped(survey, vm_field(vm, region, "MemRegion::_start", 8),
                               vm_field(vm, region, "MemRegion::_word_size", 8) * 8,
                               CATEGORY_JAVA_HEAP, "Java heap");
}

/* ZGC reserves a part of each view. Without generations, the three views are at the addresses that
 * have one of three neighbouring bits set. */
static bool is_in_zgc_view(const struct vm *vm, uint64_t address)
{
    uint64_t size = vm_static(vm, "XAddressOffsetMax", 8) ?: vm_static(vm, "ZAddressOffsetMax", 8);
    uint64_t marked =
        vm_static(vm, "XAddressMetadataMarked0", 8) ?: vm_static(vm, "ZAddressMetadataMarked0", 8);
    uint64_t view = address & -size;
    if (marked)
        return view == marked || view == marked << 1 || view == marked << 2;
    return view && view == vm_static(vm, "ZAddressHeapBase", 8);
}

static uint64_t allocated_bytes(struct target *target, const struct mapping *mapping)
{
    struct stat status;
    int fd = target_open_mapped_file(target, mapping->start, mapping->end);
    if (fd < 0)
        return 0;
    uint64_t bytes = fstat(fd, &status) == 0 ? status.st_blocks * 512 : 0;
    close(fd);
    return bytes;
}

static void label_zgc_heap(const struct vm *vm, struct survey *survey, struct vm_ranges *ranges)
{
    bool has_views = vm_static(vm, "UseZGC", 1);
    for (guint i = 0; i < survey->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(survey->mappings, struct mapping, i);
        bool is_file = g_str_has_prefix(mapping->path, "/memfd:java_heap");
        if (is_file && !ranges->heap_file_bytes)
            ranges->heap_file_bytes = allocated_bytes(vm->target, mapping);
        if (is_file || (has_views && !mapping->protection && is_in_zgc_view(vm, mapping->start)))
            ranges->heap_found |=
                ranges_label_mapped(survey, mapping->start, mapping->end - mapping->start,
                                    CATEGORY_JAVA_HEAP, "Java heap");
    }
}

static void label_virtual_space(const struct vm *vm, struct survey *survey, uint64_t space,
                                const char *owner)
{
    uint64_t start = vm_field(vm, space, "VirtualSpace::_low_boundary", 8);
    ranges_label_mapped(survey, start,
                        vm_field(vm, space, "VirtualSpace::_high_boundary", 8) - start, NMT_CODE,
                        owner);
}

static void label_code(const struct vm *vm, struct survey *survey)
{
    uint64_t heaps[MAX_CODE_HEAPS];
    for (size_t i = 0, count = code_heaps(vm, heaps); i < count; i++) {
        label_virtual_space(vm, survey, heaps[i] + vm_value(vm, "CodeHeap::_memory"), "code cache");
        label_virtual_space(vm, survey, heaps[i] + vm_value(vm, "CodeHeap::_segmap"),
                            "code cache's segment map");
    }
}

static uint64_t find_card_table(const struct vm *vm)
{
    if (vm_has(vm, "CollectedHeap::_barrier_set"))
        return vm_field(vm, vm_static(vm, "Universe::_collectedHeap", 8),
                        "CollectedHeap::_barrier_set", 8);
    uint64_t barriers = vm_static(vm, "BarrierSet::_barrier_set", 8);
    uint64_t kind = vm_field(vm, barriers + vm_value(vm, "BarrierSet::_fake_rtti"),
                             "BarrierSet::FakeRtti::_concrete_tag", 4);
    if (kind != vm_value(vm, "BarrierSet::CardTableBarrierSet") &&
        kind != vm_value(vm, "BarrierSet::G1BarrierSet"))
        return 0;
    return vm_field(vm, barriers, "CardTableBarrierSet::_card_table", 8);
}

static void label_card_table(const struct vm *vm, struct survey *survey)
{
    uint64_t table = find_card_table(vm);
    ranges_label_mapped(survey, vm_field(vm, table, "CardTable::_byte_map", 8),
                        vm_field(vm, table, "CardTable::_byte_map_size", 8), NMT_GC, "card table");
}

static void label_cds(const struct vm *vm, struct survey *survey, uint64_t class_space)
{
    uint64_t start = vm_static(vm, "MetaspaceObj::_shared_metaspace_base", 8);
    uint64_t end = vm_static(vm, "MetaspaceObj::_shared_metaspace_top", 8);
    uint64_t header =
        vm_field(vm, vm_static(vm, "FileMapInfo::_current_info", 8), "FileMapInfo::_header", 8);
    uint64_t reserved = vm_field(vm, header, "FileMapHeader::_mapped_base_address", 8);
    if (start - reserved <= CDS_ALIGNMENT)
        start = reserved;
    if (class_space - end <= CDS_ALIGNMENT)
        end = class_space;
    ranges_label_mapped(survey, start, end - start, NMT_CDS, "class data sharing archive");
}

static bool label_metaspace(const struct vm *vm, struct survey *survey, uint64_t *class_space)
{
    /* NMT gave Metaspace a category of its own in JDK 17. */
    const char *category = vm->version >= 17 ? NMT_METASPACE : NMT_CLASS;
    g_autoptr(GArray) nodes = metaspace_nodes(vm, false);
    g_autoptr(GArray) class_nodes = metaspace_nodes(vm, true);
    for (guint i = 0; i < nodes->len; i++) {
        const struct metaspace_node *node = &g_array_index(nodes, struct metaspace_node, i);
        ranges_label_mapped(survey, node->start, node->size, category, "metaspace");
    }
    for (guint i = 0; i < class_nodes->len; i++) {
        const struct metaspace_node *node = &g_array_index(class_nodes, struct metaspace_node, i);
        ranges_label_mapped(survey, node->start, node->size, NMT_CLASS, "compressed class space");
        *class_space = node->start;
    }
    return nodes->len;
}

struct vm_ranges ranges_label(const struct vm *vm, struct survey *survey)
{
    struct vm_ranges ranges = {0};
    uint64_t class_space = 0;
    label_zgc_heap(vm, survey, &ranges);
    /* JDK 11's ZGC reserves its views as one range. */
    if (!ranges.heap_found || vm->version == 11)
        ranges.heap_found |= label_heap(vm, survey);
    ranges.metaspace_found = label_metaspace(vm, survey, &class_space);
    label_cds(vm, survey, class_space);
    label_code(vm, survey);
    label_card_table(vm, survey);
    g1_label_tables(vm, survey);
    ranges_label_mapped(survey, vm_static(vm, "PerfMemory::_start", 8),
                        vm_static(vm, "PerfMemory::_capacity", 8), NMT_INTERNAL,
                        "performance counters");
    return ranges;
}
