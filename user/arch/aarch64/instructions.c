/* Every instruction is one word, whose bits say which registers it names. A table of those forms
 * also holds for the extensions that Capstone 4 has never heard of, such as signed addresses. */
#include "arch/arch.h"

#include <elf.h>
#include <glib.h>
#include <string.h>

#define WORD_SIZE 4
#define LINK_REGISTER 30
#define SP_OR_ZERO 31
#define FRAME_REGISTERS (REGISTER_BIT(LINK_REGISTER) | REGISTER_BIT(SP_OR_ZERO))
#define ALL_REGISTERS (~(register_set)0)

uint8_t arch_argument_register(unsigned number)
{
    g_assert(number >= 1 && number <= ARCH_REGISTER_ARGUMENTS);
    return number - 1;
}

uint8_t arch_result_register(void)
{
    return 0;
}

register_set arch_callee_saved_registers(void)
{
    return REGISTER_BIT(30) - REGISTER_BIT(19);
}

bool arch_runs_machine(unsigned elf_machine)
{
    return elf_machine == EM_AARCH64;
}

bool arch_relocates_call_slot(unsigned relocation_type)
{
    return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
}

bool arch_relocates_by_resolver(unsigned relocation_type)
{
    return relocation_type == R_AARCH64_IRELATIVE;
}

/* The places of register numbers in a word. 31 means zero, unless the form says that it is sp. */
enum field {
    D = 1,
    N = 2,
    A = 4,
    M = 8,
    D_OR_SP = 16,
    N_OR_SP = 32,
    LINK = 64, /* is not named, but implied */
    EVERY = 128,
};

/* After arch/arm64/kernel/probes/decode-insn.c. */
enum probing {
    REFUSED,
    STEPPED,
    EMULATED,
};

static const struct form {
    uint32_t mask, bits;
    uint8_t written, read; /* enum field */
    enum probing probing;
    enum flow flow;
    uint8_t offset_shift, offset_width; /* of the target, in words */
} forms[] = {
    {0xfc000000, 0x14000000, 0, 0, EMULATED, FLOW_JUMP, 0, 26},     /* b */
    {0xfc000000, 0x94000000, EVERY, 0, EMULATED, FLOW_CALL, 0, 26}, /* bl */
    {0xff000010, 0x54000000, 0, 0, EMULATED, FLOW_BRANCH, 5, 19},   /* b.cond */
    {0xff000010, 0x54000010, 0, 0, REFUSED, FLOW_BRANCH, 5, 19},    /* bc.cond */
    {0x7e000000, 0x34000000, 0, D, EMULATED, FLOW_BRANCH, 5, 19},   /* cbz, cbnz */
    {0x7e000000, 0x36000000, 0, D, EMULATED, FLOW_BRANCH, 5, 14},   /* tbz, tbnz */
    {0x7e000000, 0x74000000, 0, D | M, REFUSED, FLOW_BRANCH, 5, 9}, /* compare and branch */
    {0xffffffff, 0xd65f03c0, 0, LINK, EMULATED, FLOW_RETURN, 0, 0}, /* ret */
    {0xfffffbff, 0xd65f0bff, 0, LINK, REFUSED, FLOW_RETURN, 0, 0},  /* retaa, retab */
    {0xffbffc1f, 0xd61f0000, 0, N, EMULATED, FLOW_JUMP, 0, 0},     /* br; ret to another register */
    {0xfffffc1f, 0xd63f0000, EVERY, 0, EMULATED, FLOW_CALL, 0, 0}, /* blr */
    {0xfefff800, 0xd63f0800, EVERY, 0, REFUSED, FLOW_CALL, 0, 0},  /* blraa */
    {0xfe000000, 0xd6000000, EVERY, 0, REFUSED, FLOW_JUMP, 0, 0},  /* braa */
    {0xffe0001f, 0xd4200000, EVERY, 0, REFUSED, FLOW_TRAP, 0, 0},  /* brk */
    {0xffff0000, 0x00000000, EVERY, 0, REFUSED, FLOW_TRAP, 0, 0},  /* udf */
#define PLAIN(mask, bits, written, read, probing) \
    {mask, bits, written, read, probing, FLOW_NEXT, 0, 0}
    PLAIN(0xffffffff, 0xd503201f, 0, 0, STEPPED),    /* nop; emulated only from Linux 6.13 */
    PLAIN(0xffffff3f, 0xd503241f, 0, 0, REFUSED),    /* bti, which an indirect call must find */
    PLAIN(0xffffff1f, 0xd503231f, LINK, 0, STEPPED), /* paciasp, autiasp and their like */
    PLAIN(0xffffffff, 0xd50320ff, LINK, 0, STEPPED), /* xpaclri */
    PLAIN(0xffffffe0, 0xd53bd040, D, 0, STEPPED),    /* mrs of the thread pointer */

    PLAIN(0x1f000000, 0x10000000, D, 0, EMULATED),            /* adr, adrp */
    PLAIN(0x3f000000, 0x31000000, D, N_OR_SP, STEPPED),       /* adds, subs: immediate */
    PLAIN(0x3f000000, 0x11000000, D_OR_SP, N_OR_SP, STEPPED), /* add, sub: immediate */
    PLAIN(0x7f800000, 0x72000000, D, N, STEPPED),             /* ands: immediate */
    PLAIN(0x1f800000, 0x12000000, D_OR_SP, N, STEPPED),       /* and, orr, eor: immediate */
    PLAIN(0x1f800000, 0x12800000, D, 0, STEPPED),             /* movz, movn, movk */
    PLAIN(0x1f800000, 0x13000000, D, N, STEPPED),             /* bit fields */
    PLAIN(0x1f800000, 0x13800000, D, N | M, STEPPED),         /* extr */

    PLAIN(0x3f200000, 0x2b200000, D, N_OR_SP | M, STEPPED),       /* adds, subs: extended */
    PLAIN(0x3f200000, 0x0b200000, D_OR_SP, N_OR_SP | M, STEPPED), /* add, sub: extended */
    PLAIN(0x1e000000, 0x0a000000, D, N | M, STEPPED),             /* logic, add, sub: shifted */
    PLAIN(0x1fe00000, 0x1a400000, 0, N | M, STEPPED),             /* ccmp */
    PLAIN(0x1fe00000, 0x1a800000, D, N | M, STEPPED),             /* csel */
    PLAIN(0x7fe0f800, 0x1ac00800, D, N | M, STEPPED),             /* division */
    PLAIN(0x7fe0f000, 0x1ac02000, D, N | M, STEPPED),             /* shifts */
    PLAIN(0x7fff0000, 0x5ac00000, D, N, STEPPED),                 /* clz, rbit, rev */
    PLAIN(0x1f000000, 0x1b000000, D, N | M | A, STEPPED),         /* multiplication */
    /* A few of the vector instructions move a value from or to a general register. */
    PLAIN(0x0e000000, 0x0e000000, D, N, STEPPED),

    /* Loads and stores of vectors are taken for those of the general registers with their numbers.
     * Exclusive ones are left out, since a trap between two of them makes the second fail. */
    PLAIN(0x3b000000, 0x18000000, D, 0, REFUSED),               /* ldr: literal */
    PLAIN(0x3ac00000, 0x28000000, 0, D | A | N_OR_SP, STEPPED), /* stp */
    PLAIN(0x3ac00000, 0x28400000, D | A, N_OR_SP, STEPPED),     /* ldp */
    PLAIN(0x3ac00000, 0x28800000, N_OR_SP, D | A, STEPPED),     /* stp: indexed */
    PLAIN(0x3ac00000, 0x28c00000, D | A | N_OR_SP, 0, STEPPED), /* ldp: indexed */
    PLAIN(0x3bc00000, 0x39000000, 0, D | N_OR_SP, STEPPED),     /* str */
    PLAIN(0x3b000000, 0x39000000, D, N_OR_SP, STEPPED),         /* ldr */
    PLAIN(0x3be00400, 0x38000000, 0, D | N_OR_SP, STEPPED),     /* stur */
    PLAIN(0x3b200400, 0x38000000, D, N_OR_SP, STEPPED),         /* ldur */
    PLAIN(0x3be00400, 0x38000400, N_OR_SP, D, STEPPED),         /* str: indexed */
    PLAIN(0x3b200400, 0x38000400, D | N_OR_SP, 0, STEPPED),     /* ldr: indexed */
    PLAIN(0x3be00c00, 0x38200800, 0, D | M | N_OR_SP, STEPPED), /* str: register */
    PLAIN(0x3b200c00, 0x38200800, D, M | N_OR_SP, STEPPED),     /* ldr: register */
    PLAIN(0, 0, EVERY, 0, REFUSED),
};

static uint32_t bits_of(uint32_t word, unsigned shift, unsigned width)
{
    return word >> shift & ((1U << width) - 1);
}

static uint64_t sign_extended(uint64_t value, unsigned width)
{
    uint64_t sign = 1ULL << (width - 1);
    return (value ^ sign) - sign;
}

static register_set registers_in(uint32_t word, unsigned fields)
{
    static const struct {
        enum field field;
        unsigned shift;
    } places[] = {{D, 0}, {N, 5}, {A, 10}, {M, 16}, {D_OR_SP, 0}, {N_OR_SP, 5}};
    register_set set = fields & LINK ? REGISTER_BIT(LINK_REGISTER) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        unsigned number = bits_of(word, places[i].shift, 5);
        if (fields & places[i].field && (number != SP_OR_ZERO || places[i].field >= D_OR_SP))
            set |= REGISTER_BIT(number);
    }
    return fields & EVERY ? ALL_REGISTERS : set;
}

/* A jump through a slot takes several words, which we treat as one instruction:
 *
 *     adrp x16, page;  ldr x17, [x16, #offset];  add x16, x16, #offset;  [autia1716;]  br x17 */
static void join_jump_through_slot(const uint32_t *words, struct instruction *instruction)
{
    unsigned last = words[3] == 0xd503219f ? 4 : 3;
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211 ||
        (words[2] & 0xffc003ff) != 0x91000210 || words[last] != 0xd61f0220)
        return;
    uint64_t pages = sign_extended(bits_of(words[0], 5, 19) << 2 | bits_of(words[0], 29, 2), 21);
    instruction->slot = ((instruction->address >> 12) + pages) * 4096 +
                        bits_of(words[1], 10, 12) * sizeof(uint64_t);
    instruction->next += (uint64_t)last * WORD_SIZE;
    instruction->flow = FLOW_JUMP;
    instruction->written |= REGISTER_BIT(17);
}

/* It needs no state. */
struct decoder *decoder_new(void)
{
    return NULL;
}

void decoder_free(struct decoder *decoder G_GNUC_UNUSED)
{
}

bool decoder_decode(struct decoder *decoder G_GNUC_UNUSED, const uint8_t *bytes, size_t size,
                    uint64_t address, struct instruction *instruction)
{
    uint32_t words[ARCH_LONGEST_INSTRUCTION / WORD_SIZE] = {0};
    memcpy(words, bytes, MIN(size, sizeof words));
    uint32_t word = words[0];
    /* Zeros are a gap between sections. */
    if (size < WORD_SIZE || address % WORD_SIZE || !word)
        return false;
    const struct form *form = forms;
    while ((word & form->mask) != form->bits)
        form++;

    /* Even a read counts: a copy of the link register would bypass a return probe. */
    *instruction = (struct instruction){
        .address = address,
        .next = address + WORD_SIZE,
        .flow = form->flow,
        .written = registers_in(word, form->written),
        .touches_frame = registers_in(word, form->written | form->read) & FRAME_REGISTERS,
        .is_filler = word == 0xd503201f || (word & 0xffffff3f) == 0xd503241f, /* nop, bti */
        .can_probe = form->probing != REFUSED,
        .emulated = form->probing == EMULATED,
    };
    if (form->offset_width) {
        uint32_t offset = bits_of(word, form->offset_shift, form->offset_width);
        instruction->target = address + sign_extended(offset, form->offset_width) * WORD_SIZE;
    }
    if ((word & 0xff00001e) == 0x54000000) /* b.eq, b.ne */
        instruction->test = word & 1 ? TAKEN_IF_NOT_EQUAL : TAKEN_IF_EQUAL;
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        instruction->copy_from = registers_in(word, M);
    join_jump_through_slot(words, instruction);
    return true;
}
