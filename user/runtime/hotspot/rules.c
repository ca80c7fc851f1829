#include "runtime/hotspot/rules.h"

#include <string.h>

/* These read x86-64 as HotSpot's own assembler writes it. */
#define CALL_SEQUENCE 80 /* bytes, from the record of the last Java frame to the call's end */
static const uint8_t stack_bang[] = {0x89, 0x84, 0x24}; /* mov %eax, -n(%rsp) */

static bool ends_with_call(const uint8_t *end)
{
    return end[-5] == 0xe8 || (end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0);
}

/* The interpreter keeps its position in a register. It stores it before it invokes a method, which
 * it does with a jump, and before a call for which it records the last Java frame. Other calls,
 * such as those of a collector's barriers, leave an older position in the frame. */
static bool has_stored_position(const struct vm *vm, uint64_t pc)
{
    uint8_t code[CALL_SEQUENCE];
    uint32_t record = vm_value(vm, "JavaThread::_anchor");
    return target_read_memory(vm->target, pc - sizeof(code), code, sizeof(code)) &&
           (!ends_with_call(code + sizeof(code)) ||
            memmem(code, sizeof(code), &record, sizeof(record)));
}

static union rule interpreted(const struct vm *vm, uint64_t address)
{
    union interpreted_rule rule = {.kind = RULE_INTERPRETED, .epoch_counter = vm->epoch_counter};
    /* JDK 9 added a slot for the class's mirror. */
    if (has_stored_position(vm, address + 1))
        rule.bytecode_slot = vm->version >= 9 ? 8 : 7;
    return rule.rule;
}

/* Only a page fault or a signal stops a method before its frame is whole. */
static uint32_t frame_words(const struct vm *vm, const struct blob *blob, uint64_t address)
{
    if (blob->kind != BLOB_METHOD || address >= blob->frame_start)
        return blob->frame_words;
    uint8_t code[sizeof(stack_bang)];
    return target_read_memory(vm->target, address, code, sizeof(code)) &&
           memcmp(code, stack_bang, sizeof(code)) == 0;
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
        .kind = RULE_COMPILED,
        .frame_words = words,
        .guard_distance = address - guard,
        .used_distance = (guard - blob->used_flag) / 4,
        .guard = rules_guard(blob),
    };
    if (rule.frame_words != words)
        rule.frame_words = 0;
    bool fits = address - rule.guard_distance == guard &&
                guard - rule.used_distance * 4L == blob->used_flag;
    if (is_method && code_is_deoptimisation_handler(vm, blob, address + 1)) {
        rule.kind = RULE_DEOPTIMISED;
        fits = fits && vm_value(vm, "nmethod::_orig_pc_offset") + 4 == offset;
    }
    return fits ? rule.rule : (union rule){.kind = RULE_CUT};
}

static union rule by_frame_pointer(enum rule_kind kind)
{
    return (union rule){.kind = kind, .fp_slot = -2, .bx_slot = SLOT_LOST, .offset = 16};
}

static union rule rule_in(const struct vm *vm, const struct blob *blob, uint64_t address)
{
    switch (blob->kind) {
    case BLOB_NONE:
    case BLOB_FREE:
        return (union rule){.kind = RULE_UNKNOWN};
    case BLOB_INTERPRETER:
        return interpreted(vm, address);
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
    struct blob blob = code_find_blob(vm, address);
    *rule = rule_in(vm, &blob, address);
    return blob.kind != BLOB_NONE;
}
