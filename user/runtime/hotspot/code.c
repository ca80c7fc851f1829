#include "runtime/hotspot/code.h"

#include <fnmatch.h>

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_STEPS 4096

static const struct {
    const char *pattern;
    enum blob_kind kind;
} kinds[] = {
    {"nmethod", BLOB_METHOD},
    {"native nmethod", BLOB_METHOD},
    {"Interpreter", BLOB_INTERPRETER},
    /* A virtual thread's older frames are in the heap, behind one of these. */
    {"StubRoutines*ontinuation*", BLOB_STUB},
    {"StubRoutines*", BLOB_ROUTINES},
    {"upcall_stub*", BLOB_UPCALL},
};

size_t code_heaps(const struct vm *vm, uint64_t heaps[MAX_CODE_HEAPS])
{
    if ((heaps[0] = vm_static(vm, "CodeCache::_heap", 8)))
        return 1;
    uint64_t array = vm_static(vm, "CodeCache::_heaps", 8);
    uint64_t count = vm_field(vm, array, "GrowableArrayBase::_len", 4);
    uint64_t data = vm_field(vm, array, "GrowableArray<int>::_data", 8);
    if (count > MAX_CODE_HEAPS || !target_read_memory(vm->target, data, heaps, count * 8))
        return 0;
    return count;
}

/* The map has a byte for each segment of a heap: how many to step back towards the block's start.
 */
static uint64_t find_block(const struct vm *vm, uint64_t heap, uint64_t low, uint64_t pc)
{
    unsigned shift = vm_field(vm, heap, "CodeHeap::_log2_segment_size", 4) & 15;
    uint64_t map = vm_field(vm, heap + vm_value(vm, "CodeHeap::_segmap"), "VirtualSpace::_low", 8);
    uint64_t segment = (pc - low) >> shift;
    for (unsigned i = 0; i < MAX_SEGMENT_STEPS; i++) {
        uint8_t back;
        if (!target_read_memory(vm->target, map + segment, &back, 1) || back == FREE_SEGMENT ||
            back > segment)
            break;
        if (!back)
            return low + (segment << shift);
        segment -= back;
    }
    return 0;
}

static enum blob_kind kind_by_name(const struct vm *vm, uint64_t blob)
{
    char name[64];
    vm_read_string(vm, vm_field(vm, blob, "CodeBlob::_name", 8), name, sizeof(name));
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (fnmatch(kinds[i].pattern, name, 0) == 0)
            return kinds[i].kind;
    return BLOB_STUB;
}

static struct blob read_blob(const struct vm *vm, uint64_t block, uint64_t pc)
{
    struct blob blob = {
        .address = block + vm_value(vm, "HeapBlock"),
        .used_flag = block + vm_value(vm, "HeapBlock::Header::_used"),
    };
    blob.code_start = vm_field(vm, blob.address, "CodeBlob::_code_begin", 8)
                          ?: blob.address + vm_field(vm, blob.address, "CodeBlob::_code_offset", 4);
    if (!block || vm_read(vm, blob.used_flag, 1) != 1 || pc < blob.code_start ||
        pc - blob.address > vm_field(vm, blob.address, "CodeBlob::_size", 4))
        return (struct blob){.kind = BLOB_FREE};

    blob.kind = kind_by_name(vm, blob.address);
    int32_t frame_words = (int32_t)vm_field(vm, blob.address, "CodeBlob::_frame_size", 4);
    blob.frame_words = MAX(frame_words, 0);
    /* The field has 16 bits in some JDKs and 32 in others. "Never" is -1, and so far away. */
    blob.frame_start =
        blob.code_start + vm_field(vm, blob.address, "CodeBlob::_frame_complete_offset", 2);
    if (blob.kind == BLOB_METHOD)
        blob.compile_id = vm_field(vm, blob.address, "nmethod::_compile_id", 4);
    return blob;
}

struct blob code_find_blob(const struct vm *vm, uint64_t pc)
{
    uint64_t heaps[MAX_CODE_HEAPS];
    for (size_t i = 0, count = code_heaps(vm, heaps); i < count; i++) {
        uint64_t memory = heaps[i] + vm_value(vm, "CodeHeap::_memory");
        uint64_t low = vm_field(vm, memory, "VirtualSpace::_low", 8);
        if (pc >= low && pc < vm_field(vm, memory, "VirtualSpace::_high", 8))
            return read_blob(vm, find_block(vm, heaps[i], low, pc), pc);
    }
    return (struct blob){.kind = BLOB_NONE};
}

bool code_is_deoptimisation_handler(const struct vm *vm, const struct blob *method, uint64_t pc)
{
    uint64_t offset = pc - method->address;
    return pc == vm_field(vm, method->address, "CompiledMethod::_deopt_handler_begin", 8) ||
           pc == vm_field(vm, method->address, "CompiledMethod::_deopt_mh_handler_begin", 8) ||
           offset == vm_field(vm, method->address, "nmethod::_deopt_handler_offset", 4) ||
           offset == vm_field(vm, method->address, "nmethod::_deopt_mh_handler_offset", 4);
}
