#include "unwind/cfi.h"

#include "unwind/epilogue.h"

#include "arch/system_calls.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <unistd.h>

/* The dynamic linker's entry code has no call frame information, and is this long at most. */
#define ENTRY_CODE_SIZE 96

struct cfi {
    Elf *elf;
    Dwarf_CFI *table;
    uint64_t entry;
};

static void cfi_free(void *data)
{
    struct cfi *cfi = data;
    if (cfi->table)
        dwarf_cfi_end(cfi->table);
    elf_end(cfi->elf);
    g_free(cfi);
}

static const struct cfi *cfi_of(struct module *module)
{
    GQuark key = g_quark_from_static_string("cfi");
    struct cfi *cfi = module_get_data(module, key);
    if (cfi)
        return cfi;
    cfi = g_new0(struct cfi, 1);
    cfi->elf = module_begin_elf(module);
    GElf_Ehdr header;
    if (gelf_getehdr(cfi->elf, &header)) {
        cfi->table = dwarf_getcfi_elf(cfi->elf);
        cfi->entry = header.e_entry;
    }
    module_set_data(module, key, cfi, cfi_free);
    return cfi;
}

struct expression {
    Dwarf_Op storage[3];
    Dwarf_Op *operations;
    size_t count;
};

/* Sets the rule's kind and offset, or leaves it as a cut. */
static void read_base(Dwarf_Frame *frame, union rule *rule)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count))
        return;
    int64_t offset;
    enum rule_kind kind = RULE_CUT;
    if (count == 1 && operations[0].atom == DW_OP_bregx) {
        offset = (int64_t)operations[0].number2;
        kind = operations[0].number == REGISTER_SP   ? RULE_SP
               : operations[0].number == REGISTER_FP ? RULE_FP
               : operations[0].number == REGISTER_BX ? RULE_BX
                                                     : RULE_CUT;
    } else if (count == 2 && operations[0].atom == DW_OP_breg0 + REGISTER_FP &&
               operations[1].atom == DW_OP_deref) {
        offset = (int64_t)operations[0].number;
        kind = RULE_REALIGNED;
    }
    if (kind != RULE_CUT && offset == (int32_t)offset) {
        rule->kind = kind;
        rule->offset = (int32_t)offset;
    }
}

/* The slot that holds a register, counted as the rule has it. */
static int8_t read_slot(Dwarf_Frame *frame, int number, union rule rule)
{
    bool from_fp = rule.kind == RULE_REALIGNED;
    struct expression place;
    if (dwarf_frame_register(frame, number, place.storage, &place.operations, &place.count))
        return SLOT_LOST;
    /* libdw calls rbx undefined where the ABI has it unchanged, so the two are taken alike. */
    if (place.count == 0)
        return SLOT_UNCHANGED;
    const Dwarf_Op *last = &place.operations[place.count - 1];
    bool usable = from_fp ? last->atom == DW_OP_breg0 + REGISTER_FP && place.count <= 2
                          : last->atom == DW_OP_plus_uconst && place.count == 2 &&
                                place.operations[0].atom == DW_OP_call_frame_cfa;
    int64_t offset = (int64_t)last->number + (rule.slots_from_register ? rule.offset : 0);
    if (!usable || offset % 8 || offset / 8 < INT8_MIN || offset / 8 >= SLOT_LOST)
        return SLOT_LOST;
    return (int8_t)(offset / 8);
}

static bool is_undefined(Dwarf_Frame *frame, int number)
{
    struct expression place;
    return !dwarf_frame_register(frame, number, place.storage, &place.operations, &place.count) &&
           place.count == 0 && place.operations;
}

static union rule rule_of(Dwarf_Frame *frame)
{
    bool is_signal;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    if (is_signal)
        return (union rule){.kind = RULE_SIGNAL};
    if (is_undefined(frame, return_register))
        return (union rule){.kind = RULE_OUTERMOST};

    union rule rule = {.kind = RULE_CUT};
    bool is_linked = return_register == REGISTER_BX;
    if (is_linked || read_slot(frame, return_register, rule) == -1)
        read_base(frame, &rule);
    /* GCC saves the link register at the bottom of a frame, however large that is. */
    rule.slots_from_register = is_linked && (read_slot(frame, REGISTER_BX, rule) == SLOT_LOST ||
                                             read_slot(frame, REGISTER_FP, rule) == SLOT_LOST);
    rule.fp_slot = read_slot(frame, REGISTER_FP, rule);
    rule.bx_slot = read_slot(frame, REGISTER_BX, rule);
    return rule;
}

static bool returns_from_signal(const struct module *module, uint64_t address)
{
    uint64_t offset, code;
    return module_file_offset(module, address, &offset) &&
           pread(module_fd(module), &code, sizeof code, (off_t)offset) == sizeof code &&
           code == arch_signal_return_code();
}

union rule cfi_rule(struct module *module, uint64_t address)
{
    const struct cfi *cfi = cfi_of(module);
    Dwarf_Frame *frame;
    if (cfi->table && dwarf_cfi_addrframe(cfi->table, address, &frame) == 0) {
        union rule rule = rule_of(frame);
        free(frame);
        return rule;
    }
    if (returns_from_signal(module, address + 1))
        return (union rule){.kind = RULE_SIGNAL};
    if (cfi->entry && address - cfi->entry < ENTRY_CODE_SIZE &&
        g_str_has_prefix(module_name(module), "ld-"))
        return (union rule){.kind = RULE_OUTERMOST};
    union rule rule;
    return !module_is_go(module) && epilogue_rule(module, address, &rule) ? rule
                                                                          : FRAME_POINTER_RULE;
}
