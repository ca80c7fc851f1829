#include "arch/arch.h"

#include <asm/ptrace.h>
#include <capstone/capstone.h>
#include <elf.h>
#include <glib.h>

#define INDEX(name) (offsetof(struct pt_regs, name) / sizeof(uint64_t))
#define BIT(name) REGISTER_BIT(INDEX(name))
#define ALL_REGISTERS (~(register_set)0)

uint8_t arch_argument_register(unsigned number)
{
    static const uint8_t registers[ARCH_REGISTER_ARGUMENTS] = {
        INDEX(rdi), INDEX(rsi), INDEX(rdx), INDEX(rcx), INDEX(r8), INDEX(r9),
    };
    g_assert(number >= 1 && number <= ARCH_REGISTER_ARGUMENTS);
    return registers[number - 1];
}

uint8_t arch_result_register(void)
{
    return INDEX(rax);
}

register_set arch_callee_saved_registers(void)
{
    return BIT(rbx) | BIT(rbp) | BIT(r12) | BIT(r13) | BIT(r14) | BIT(r15);
}

bool arch_runs_machine(unsigned elf_machine)
{
    return elf_machine == EM_X86_64;
}

bool arch_relocates_call_slot(unsigned relocation_type)
{
    return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT;
}

bool arch_relocates_by_resolver(unsigned relocation_type)
{
    return relocation_type == R_X86_64_IRELATIVE;
}

/* The whole register that a name is part of; none for vector and segment registers. */
static register_set register_of(x86_reg name)
{
#define LETTERED(l, field)                                                                         \
    [X86_REG_R##l##X] = BIT(field), [X86_REG_E##l##X] = BIT(field), [X86_REG_##l##X] = BIT(field), \
    [X86_REG_##l##L] = BIT(field), [X86_REG_##l##H] = BIT(field)
#define POINTER(p, field)                                                                 \
    [X86_REG_R##p] = BIT(field), [X86_REG_E##p] = BIT(field), [X86_REG_##p] = BIT(field), \
    [X86_REG_##p##L] = BIT(field)
#define NUMBERED(n)                                                                           \
    [X86_REG_R##n] = BIT(r##n), [X86_REG_R##n##D] = BIT(r##n), [X86_REG_R##n##W] = BIT(r##n), \
    [X86_REG_R##n##B] = BIT(r##n)
    static const register_set registers[X86_REG_ENDING] = {
        LETTERED(A, rax), LETTERED(B, rbx), LETTERED(C, rcx), LETTERED(D, rdx),
        POINTER(SI, rsi), POINTER(DI, rdi), POINTER(BP, rbp), POINTER(SP, rsp),
        NUMBERED(8),      NUMBERED(9),      NUMBERED(10),     NUMBERED(11),
        NUMBERED(12),     NUMBERED(13),     NUMBERED(14),     NUMBERED(15),
    };
    return registers[name];
}

struct decoder {
    csh capstone;
    cs_insn *decoded;
};

struct decoder *decoder_new(void)
{
    struct decoder *decoder = g_new0(struct decoder, 1);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->capstone) != CS_ERR_OK)
        g_error("Capstone was built without x86-64");
    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    decoder->decoded = cs_malloc(decoder->capstone);
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    cs_free(decoder->decoded, 1);
    cs_close(&decoder->capstone);
    g_free(decoder);
}

static bool in_group(const struct decoder *decoder, unsigned group)
{
    return cs_insn_group(decoder->capstone, decoder->decoded, group);
}

static enum flow flow_of(const struct decoder *decoder)
{
    switch (decoder->decoded->id) {
    case X86_INS_JMP:
    case X86_INS_LJMP:
        return FLOW_JUMP;
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_UD2:
        return FLOW_TRAP;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_XBEGIN:
        return FLOW_BRANCH;
    default:
        if (in_group(decoder, CS_GRP_CALL))
            return FLOW_CALL;
        return in_group(decoder, CS_GRP_JUMP) ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static bool is_plain_branch(const cs_x86 *x86)
{
    return (x86->opcode[0] & 0xf0) == 0x70 ||
           (x86->opcode[0] == 0x0f && (x86->opcode[1] & 0xf0) == 0x80);
}

/* Capstone's own lists of written registers have gaps, and a gap would make us read a wrong size.
 * So only the instructions that are common on an allocator's fast path are modelled. */
static register_set written_by(const struct decoder *decoder)
{
    const cs_x86 *x86 = &decoder->decoded->detail->x86;
    const cs_x86_op *first = &x86->operands[0];
    register_set destination = first->type == X86_OP_REG ? register_of(first->reg) : 0;
    bool sets_from_flag = x86->opcode[0] == 0x0f && (x86->opcode[1] & 0xf0) == 0x90;

    switch (decoder->decoded->id) {
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_BT:
    case X86_INS_JMP:
    case X86_INS_PREFETCHT0:
        return 0;
    case X86_INS_MUL:
        return BIT(rax) | BIT(rdx);
    case X86_INS_IMUL:
        return x86->op_count == 1 ? BIT(rax) | BIT(rdx) : destination;
    case X86_INS_PUSH:
        return BIT(rsp);
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_MOVQ:
    case X86_INS_MOVAPS:
    case X86_INS_MOVUPS:
    case X86_INS_PXOR:
    case X86_INS_LEA:
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_INC:
    case X86_INS_DEC:
    case X86_INS_NEG:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_NOT:
    case X86_INS_SHL:
    case X86_INS_SHR:
    case X86_INS_SAR:
    case X86_INS_BSR:
        return destination;
    default:
        if (sets_from_flag || in_group(decoder, X86_GRP_CMOV))
            return destination;
        return is_plain_branch(x86) ? 0 : ALL_REGISTERS;
    }
}

/* Even a read counts, since the return address could then be written through the copy. */
static bool names_stack_pointer(const cs_x86 *x86)
{
    for (unsigned i = 0; i < x86->op_count; i++) {
        const cs_x86_op *operand = &x86->operands[i];
        if ((operand->type == X86_OP_REG && register_of(operand->reg) == BIT(rsp)) ||
            (operand->type == X86_OP_MEM && register_of(operand->mem.base) == BIT(rsp)))
            return true;
    }
    return false;
}

static void describe_registers(const struct decoder *decoder, struct instruction *instruction)
{
    const cs_x86 *x86 = &decoder->decoded->detail->x86;
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];

    instruction->written = written_by(decoder);
    instruction->touches_frame = (instruction->written & BIT(rsp)) || names_stack_pointer(x86);
    if (decoder->decoded->id == X86_INS_MOV && to->type == X86_OP_REG && from->type == X86_OP_REG &&
        to->size == sizeof(uint64_t))
        instruction->copy_from = register_of(from->reg);
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

static struct stack_effect pushing(int32_t change, const cs_x86_op *operand)
{
    return (struct stack_effect){.known = !is_register(operand, X86_REG_RSP),
                                 .change = change,
                                 .stacked = is_register(operand, X86_REG_RBP)   ? STACKED_FP
                                            : is_register(operand, X86_REG_RBX) ? STACKED_BX
                                                                                : STACKED_OTHER};
}

static struct stack_effect stack_effect_of(const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
    switch (decoded->id) {
    case X86_INS_PUSH:
    case X86_INS_PUSHFQ:
        return pushing(-8, to);
    case X86_INS_POP:
    case X86_INS_POPFQ:
    case X86_INS_RET:
        return pushing(8, to);
    case X86_INS_LEAVE:
        return (struct stack_effect){true, true, 8, STACKED_FP};
    case X86_INS_ENTER:
        return (struct stack_effect){0};
    default:
        if (!x86->op_count || to->type != X86_OP_REG || register_of(to->reg) != BIT(rsp))
            return (struct stack_effect){.known = true};
    }
    if (from->type == X86_OP_IMM && (decoded->id == X86_INS_ADD || decoded->id == X86_INS_SUB))
        return (struct stack_effect){
            .known = true,
            .change = (int32_t)(decoded->id == X86_INS_ADD ? from->imm : -from->imm)};
    if (decoded->id == X86_INS_LEA && from->mem.base == X86_REG_RBP && !from->mem.index)
        return (struct stack_effect){true, true, (int32_t)from->mem.disp, STACKED_OTHER};
    return (struct stack_effect){
        .known = decoded->id == X86_INS_MOV && is_register(from, X86_REG_RBP), .from_fp = true};
}

static void describe_target(const cs_x86_op *operand, struct instruction *instruction)
{
    if (operand->type == X86_OP_IMM)
        instruction->target = operand->imm;
    else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
        instruction->slot = instruction->next + operand->mem.disp;
}

/* After arch/x86/kernel/uprobes.c, which refuses the lock prefix and the four legacy segments, and
 * in older kernels takes some vector instructions for branches. */
static bool kernel_accepts(const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    uint8_t segment = x86->prefix[1], first = decoded->bytes[0];
    bool is_vector = first == 0xc4 || first == 0xc5 || first == 0x62;
    return !is_vector && x86->prefix[0] != X86_PREFIX_LOCK &&
           (segment == 0 || segment == X86_PREFIX_FS || segment == X86_PREFIX_GS);
}

static bool kernel_emulates(const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    uint8_t opcode = x86->opcode[0];
    if (x86->prefix[2] == X86_PREFIX_OPSIZE)
        return false;
    if ((opcode & 0xf8) == 0x50) /* push */
        return decoded->size == 1 || (decoded->size == 2 && decoded->bytes[0] == 0x41);
    return opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb || is_plain_branch(x86) ||
           (opcode == 0x90 && decoded->size == 1);
}

bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *instruction)
{
    const cs_insn *decoded = decoder->decoded;
    uint64_t next = address;
    /* Zeros decode as an addition, but they are a gap between sections. */
    if (size >= 2 && bytes[0] == 0 && bytes[1] == 0)
        return false;
    if (!cs_disasm_iter(decoder->capstone, &bytes, &size, &next, decoder->decoded))
        return false;

    *instruction = (struct instruction){.address = address, .next = next, .flow = flow_of(decoder)};
    if (decoded->id == X86_INS_JE || decoded->id == X86_INS_JNE)
        instruction->test = decoded->id == X86_INS_JE ? TAKEN_IF_EQUAL : TAKEN_IF_NOT_EQUAL;
    instruction->is_filler = decoded->id == X86_INS_NOP || decoded->id == X86_INS_ENDBR64;
    if (!instruction->is_filler)
        describe_registers(decoder, instruction);
    instruction->stack = stack_effect_of(decoded);
    if (instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP ||
        instruction->flow == FLOW_CALL)
        describe_target(&decoded->detail->x86.operands[0], instruction);

    /* Recent kernels turn a probed long nop into a call, which overwrites the red zone; and an
     * indirect branch must still find its endbr64. */
    instruction->can_probe = kernel_accepts(decoded) && instruction->flow != FLOW_TRAP &&
                             !(instruction->is_filler && decoded->size > 1);
    instruction->emulated = instruction->can_probe && kernel_emulates(decoded);
    return true;
}
