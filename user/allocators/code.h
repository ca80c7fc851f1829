/* The machine code of one module, decoded on demand. The file is untrusted, so the work is capped:
 * past the cap, nothing more decodes. */
#pragma once

#include "allocators/allocators.h"
#include "arch/arch.h"

struct code;
typedef struct code Code;

struct code *code_open(const struct module *module);
/* The module's own, for the unwinder's thread. */
struct code *code_of(struct module *module);
void code_free(struct code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_free)

/* The instruction, which lives as long as the code. NULL if there is none that we can decode, and
 * for the address 0, which stands for a target that is not known. */
const struct instruction *code_at(struct code *code, uint64_t address);

/* Finds the call that returns to an address. Code cannot be decoded backwards for certain, so check
 * what it leads to. */
bool code_call_before(struct code *code, uint64_t address, struct instruction *call);

/* The function around an address according to .eh_frame, where a cold part is one of its own. */
const struct code_range *code_function(const struct code *code, uint64_t address);

/* Where a jump or call leads once the linker's stubs are passed. No field is set if that is
 * only known at run time. */
struct destination {
    uint64_t address;   /* in this module */
    const char *import; /* or the name of a function in another */
    uint64_t resolver;  /* or the IFUNC resolver that chooses it */
};
struct destination code_destination(struct code *code, const struct instruction *instruction);
bool code_leads_to_memset(struct code *code, const struct instruction *instruction);

/* Addresses as the keys of a direct GHashTable. */
#define ADDRESS_KEY(address) GSIZE_TO_POINTER(address)
