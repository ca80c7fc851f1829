#include "runtime/hotspot/rules.h"

#include "arch/hotspot.h"

static union rule interpreted(const struct vm *vm, uint64_t address)
{
    return (union interpreted_rule){.kind = RULE_INTERPRETED,
                                    .bytecode_slot = arch_hotspot_bytecode_slot(vm, address + 1),
                                    .epoch_counter = vm->epoch_counter}
        .rule;
}

/* Only a page fault or a signal stops a method before its frame is whole. */
static uint32_t frame_words(const struct vm *vm, const struct blob *blob, uint64_t address)
{
    if (blob->kind == BLOB_METHOD && address < blob->frame_start)
        return arch_hotspot_prologue_frame_words(vm, address);
    return blob->frame_words + arch_hotspot_pushed_words(vm, address + 1);
}

uint32_t rules_guard(const struct blob *blob)
{
    return (blob->kind == BLOB_METHOD ? blob->compile_id : blob->frame_words) & GUARD_MASK;
}

static union rule compiled(const struct vm *vm, const struct blob *blob, uint64_t address)
{
    bool is_method = blob->kind == BLOB_METHOD;
    uint64_t offset = vm_value(vm, is_method ? "nmethod::_compile_id" : "CodeBlob::_frame_size");
    uint64_t guard = blob->address + offset;
    uint32_t words = frame_words(vm, blob, address);
    union compiled_rule rule = {
        .kind = is_method ? RULE_COMPILED : RULE_STUB,
        .frame_words = words,
        .guard_distance = address - guard,
        .used_distance = (guard - blob->used_flag) / 4,
        .guard = rules_guard(blob),
    };
    if (rule.frame_words != words)
        rule.frame_words = 0;
    bool fits = address - rule.guard_distance == guard &&
                guard - rule.used_distance * 4UL == blob->used_flag;
    if (is_method && code_is_deoptimisation_handler(vm, blob, address + 1)) {
        rule.kind = RULE_DEOPTIMISED;
        fits = fits && vm_value(vm, "nmethod::_orig_pc_offset") + 4 == offset;
    }
    return fits ? rule.rule : (union rule){.kind = RULE_CUT};
}

static union rule by_frame_pointer(enum rule_kind kind)
{
    return (union rule){.kind = kind, .fp_slot = -2, .bx_slot = FRAME_RECORD_BX_SLOT, .offset = 16};
}

static union rule rule_in(const struct vm *vm, const struct blob *blob, uint64_t address)
{
    switch (blob->kind) {
    case BLOB_NONE:
    case BLOB_FREE:
        return (union rule){.kind = RULE_UNKNOWN};
    case BLOB_INTERPRETER:
        return interpreted(vm, address);
    case BLOB_UPCALL:
        return by_frame_pointer(RULE_FP);
    case BLOB_ROUTINES:
        return by_frame_pointer(address + 1 ==
                                        vm_static(vm, "StubRoutines::_call_stub_return_address", 8)
                                    ? RULE_FP
                                    : RULE_GUESS);
    default:
        return blob->frame_words ? compiled(vm, blob, address) : (union rule){.kind = RULE_CUT};
    }
}

bool rules_find(const struct vm *vm, uint64_t address, union rule *rule)
{
    if (address == EPOCH_COUNTER_KEY || address == COMPILATION_COUNTER_KEY) {
        uint64_t counter = address == EPOCH_COUNTER_KEY
                               ? vm->epoch_counter
                               : vm_value(vm, "CompileBroker::_compilation_id");
        *rule = (union counter_rule){.kind = RULE_NOT_CODE, .address = counter}.rule;
        return true;
    }
    struct blob blob = code_find_blob(vm, address);
    *rule = rule_in(vm, &blob, address);
    return blob.kind != BLOB_NONE;
}
