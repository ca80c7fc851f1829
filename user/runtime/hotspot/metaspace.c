#include "runtime/hotspot/metaspace.h"

#include "target/residency.h"

#define MAX_NODES 65536 /* 128 GB of the smallest nodes */

/* Offsets in VirtualSpaceList and VirtualSpaceNode. A node starts with the link to the next. */
static const struct layout {
    const char *roots[2]; /* of the ordinary space and of the class space */
    uint8_t list;         /* in the root's object; 0 if that is the list */
    uint8_t first_node, reserved_words;
    uint8_t reserved_space; /* in a node: its start, and then its size */
} layouts[] = {
    /* JDK 16 and later */
    {{"MetaspaceContext::_nonclass_space_context", "MetaspaceContext::_class_space_context"},
     8,
     16,
     40,
     8},
    /* JDK 11 */
    {{"Metaspace::_space_list", "Metaspace::_class_space_list"}, 0, 0, 24, 16},
    /* JDK 8 */
    {{"Metaspace::_space_list", "Metaspace::_class_space_list"}, 0, 0, 24, 24},
};

static bool read_nodes(const struct vm *vm, const struct layout *layout, bool class_space,
                       GArray *nodes)
{
    uint64_t list = vm_static(vm, layout->roots[class_space], 8), total = 0;
    if (list && layout->list)
        list = vm_read(vm, list + layout->list, 8);
    if (!list)
        return false;
    uint64_t address = vm_read(vm, list + layout->first_node, 8);
    for (unsigned i = 0; address && i < MAX_NODES; i++, address = vm_read(vm, address, 8)) {
        struct metaspace_node node;
        if (!target_read_memory(vm->target, address + layout->reserved_space, &node,
                                sizeof(node)) ||
            node.start != page_floor(node.start))
            return false;
        total += node.size;
        g_array_append_val(nodes, node);
    }
    return total == vm_read(vm, list + layout->reserved_words, 8) * 8;
}

GArray *metaspace_nodes(const struct vm *vm, bool class_space)
{
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(struct metaspace_node));
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (read_nodes(vm, &layouts[i], class_space, nodes))
            break;
        g_array_set_size(nodes, 0);
    }
    return nodes;
}
