/* These read x86-64 as HotSpot's own assembler writes it. */
#include "arch/hotspot.h"

#include <string.h>

#define CALL_SEQUENCE 80 /* bytes, from the record of the last Java frame to the call's end */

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

unsigned arch_hotspot_bytecode_slot(const struct vm *vm, uint64_t pc)
{
    if (!has_stored_position(vm, pc))
        return 0;
    /* JDK 9 added a slot for the class's mirror. */
    return vm->version >= 9 ? 8 : 7;
}

/* The instruction that faults is the test of the stack's end, with only the return address pushed.
 */
uint32_t arch_hotspot_prologue_frame_words(const struct vm *vm, uint64_t address)
{
    static const uint8_t stack_bang[] = {0x89, 0x84, 0x24}; /* mov %eax, -n(%rsp) */
    uint8_t code[sizeof(stack_bang)];
    return target_read_memory(vm->target, address, code, sizeof(code)) &&
           memcmp(code, stack_bang, sizeof(code)) == 0;
}

uint32_t arch_hotspot_pushed_words(const struct vm *vm G_GNUC_UNUSED, uint64_t pc G_GNUC_UNUSED)
{
    return 0;
}
