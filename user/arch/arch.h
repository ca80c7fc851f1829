/* What choosing a place for a probe needs to know about a processor: its calling convention, and
 * each instruction's effect on control flow and registers. One file implements it per architecture.
 * A register is its index among the 64-bit words of the kernel's struct pt_regs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARCH_LONGEST_INSTRUCTION 20 /* on any of them */
#define ARCH_REGISTER_ARGUMENTS 6

typedef uint64_t register_set;
#define REGISTER_BIT(index) ((register_set)1 << (index))

uint8_t arch_argument_register(unsigned number); /* counting from 1 */
uint8_t arch_result_register(void);
register_set arch_callee_saved_registers(void);

bool arch_runs_machine(unsigned elf_machine);
/* Whether a relocation fills a slot through which a function is called by name. */
bool arch_relocates_call_slot(unsigned relocation_type);
/* Whether it does so with the choice of the IFUNC resolver that its addend points to. */
bool arch_relocates_by_resolver(unsigned relocation_type);

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to the target or the next instruction */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_TRAP,
};

/* What a branch tests, as far as a probe on it can tell. */
enum branch_test {
    TAKEN_OTHERWISE,
    TAKEN_IF_EQUAL,
    TAKEN_IF_NOT_EQUAL,
};

/* What an instruction does to the stack pointer. Only an architecture whose calls push the return
 * address describes it, since the others keep frame pointers. */
struct stack_effect {
    bool known;
    bool from_fp;   /* the stack pointer is first set to the frame pointer */
    int32_t change; /* in bytes; a call counts with its return */
    enum {
        STACKED_OTHER,
        STACKED_FP,
        STACKED_BX,
    } stacked; /* what it pushes or pops */
};

struct instruction {
    uint64_t address, next;
    enum flow flow;
    enum branch_test test;
    uint64_t target; /* 0 if it is computed at run time */
    uint64_t slot;   /* the fixed address that a computed target is loaded from, or 0 */

    register_set written;   /* never too few: all of them, for an instruction that we don't model */
    register_set copy_from; /* the register that is copied whole into the written one, or none */
    bool touches_frame;     /* may change the stack pointer or the return address */
    bool is_filler;         /* does nothing: padding, or a mark for indirect branches */
    struct stack_effect stack;

    bool can_probe; /* the kernel accepts a probe here, and it does the program no harm */
    bool emulated;  /* by every kernel that we support, which saves it a single step */
};

struct decoder;
struct decoder *decoder_new(void);
void decoder_free(struct decoder *decoder);
bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                    struct instruction *instruction);
