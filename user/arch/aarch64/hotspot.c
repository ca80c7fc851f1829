/* These read arm64 as HotSpot's own assembler writes it. */
#include "arch/hotspot.h"

#define CALL_SEQUENCE 20 /* words, from the record of the last Java frame to the call's end */
#define STORED_REGISTER 0x1f

static bool is_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000;
}

/* The interpreter keeps its position in a register. It stores it before it invokes a method, which
 * it does with a jump, and before a call for which it records the last Java frame. */
static bool has_stored_position(const struct vm *vm, uint64_t pc)
{
    uint32_t code[CALL_SEQUENCE];
    if (!target_read_memory(vm->target, pc - sizeof code, code, sizeof code))
        return false;
    /* str xN, [x28, #anchor] */
    uint32_t record = 0xf9000380 | vm_value(vm, "JavaThread::_anchor") / 8 << 10;
    bool stored = !is_call(code[CALL_SEQUENCE - 1]);
    for (int i = 0; i < CALL_SEQUENCE; i++)
        stored |= (code[i] & ~STORED_REGISTER) == record;
    return stored;
}

unsigned arch_hotspot_bytecode_slot(const struct vm *vm, uint64_t pc)
{
    if (!has_stored_position(vm, pc))
        return 0;
    /* JDK 9 added a slot for the class's mirror, and one to keep the frame aligned. */
    return vm->version >= 9 ? 9 : 7;
}

/* The instruction that faults is the test of the stack's end, before the link register is saved. */
uint32_t arch_hotspot_prologue_frame_words(const struct vm *vm, uint64_t address)
{
    uint32_t word = vm_read(vm, address, sizeof word);
    return word == 0xf900013f || word == 0xf8296bff; /* str xzr, [x9]; str xzr, [sp, x9] */
}

uint32_t arch_hotspot_pushed_words(const struct vm *vm, uint64_t pc)
{
    uint32_t code[2]; /* the call, and what follows it */
    if (!target_read_memory(vm->target, pc - sizeof *code, code, sizeof code) || !is_call(code[0]))
        return 0;
    /* add sp, sp, #16; ldp x8, x12, [sp], #16 */
    return code[1] == 0x910043ff || code[1] == 0xa8c133e8 ? 2 : 0;
}
